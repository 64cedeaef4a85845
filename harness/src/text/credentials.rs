//! Redacts credentials. All text for the terminal, the reports and the evidence passes through
//! here.

use std::{
    collections::BTreeSet,
    ops::Range,
    sync::{LazyLock, PoisonError, RwLock},
};

use regex::{Captures, Regex};
use serde_json::Value;

/// The text that replaces a credential.
pub const HIDDEN: &str = "***";

/// Shorter values are not redacted, because they would match parts of ordinary words.
pub const MIN_SECRET_BYTES: usize = 6;

/// The endings of names of fields, flags and variables that hold a credential.
const NAME: &str = r"(?i-u:token|password|passwd|passphrase|client-?key-?data|client-?secret|_secret|(?:secret|access|api|private)[-_]?key|tls\.key)";

/// Fields of `report.json` and of objects that are never redacted. Programs rely on them, and they
/// hold no free text.
const IDENTIFIERS: [&str; 9] = [
    "id",
    "kind",
    "status",
    "lacks",
    "verdict",
    "standing",
    "profile",
    "kubernetes",
    "evidence",
];

/// The credentials that this process has handled.
static KNOWN: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());

/// A regular expression whose last matching group may be a credential, and a function that decides
/// whether it is.
type Form = (Regex, fn(&Found) -> bool);

struct Found<'a> {
    /// All the text before the match.
    before: &'a str,
    /// The match up to the value.
    label: &'a str,
    value: &'a str,
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(&pattern.replace("NAME", NAME)).expect("the pattern is valid")
}

static FORMS: LazyLock<Vec<Form>> = LazyLock::new(|| {
    let form = |text, is_secret: fn(&Found) -> bool| (pattern(text), is_secret);
    vec![
        form(r"://([^/\s]*)@", |_| true),
        form(r"://[^/\s]*/t/([^/\s]+)", |_| true),
        form(
            r"(-----BEGIN [A-Z ]*PRIVATE KEY-----(?:Proc-Type:|DEK-Info: [A-Z0-9-]+|[^-])*(?:-----END [A-Z ]*PRIVATE KEY-----)?)",
            |_| true,
        ),
        // A log that was cut to its last lines can begin in the middle of a key.
        form(
            r"((?:[A-Za-z0-9+/=]+(?:\\n|[ \r\n])+)+-----END [A-Z ]*PRIVATE KEY-----)",
            |_| true,
        ),
        form(r"([A-Za-z0-9+/]{100,}=*)", |found| {
            is_opaque(found.value) && found.value.contains(char::is_uppercase)
        }),
        form(
            r"(eyJ[[:word:]-]{8,}\.[[:word:]-]{8,}\.[[:word:]-]*)",
            |_| true,
        ),
        form(
            r#"(?i-u:authorization[\\"':=\[ ]+(?:bearer|basic)) +([[:word:].~+/=-]+)"#,
            |_| true,
        ),
        form(r"(?i-u:bearer) +([[:word:].~+/=-]{8,})", |found| {
            !is_word(found.value)
        }),
        form(
            r#"--[a-z-]*NAME +([^\s"'\\<\[\x1b-][^\s"'\\\x1b]{2,})"#,
            |_| true,
        ),
        // In YAML, a password may have spaces and no quotes.
        form(r#"(?m)^[ \t0-9|-]*password: +([^\s"'|>][^\r\n]*)"#, |_| {
            true
        }),
        form(
            r#"NAME\\*["']?[ \t]*[:=][ \t]*(?:[|>][-+]?\s+|Some\(|[\[{])?(?:"((?:[^"\\\n]|\\.)+)|\\+"([^"\\\n]+)|'([^'\n]+)|([^\s"'\\\x1b\[\]{}][^\s"'\\\x1b]*))"#,
            |found| !is_setting(found.label, found.value) && !is_prose(found),
        ),
        form(r"NAME:?\s+([[:word:].~+/=-]{16,})", |found| {
            is_opaque(found.value)
        }),
    ]
});

fn is_word(value: &str) -> bool {
    let word = value.trim_end_matches(['.', ',', ';', ':']);
    word.len() < 16 && word.chars().all(|it| it.is_ascii_lowercase())
}

fn is_opaque(value: &str) -> bool {
    value.contains(|it: char| it.is_ascii_digit()) && value.contains(char::is_alphabetic)
}

/// Whether the value is harmless, such as `automountServiceAccountToken: false` or the quantity of
/// a resource.
fn is_setting(name: &str, value: &str) -> bool {
    let value = value.trim_end_matches([',', '}', ']']);
    let is_count = value.len() < 8 && value.parse::<f64>().is_ok();
    ["true", "false", "null", "None"].contains(&value)
        || (is_count && name.to_lowercase().contains("token"))
}

/// Whether the match is part of a sentence, such as "cannot use the token: expired".
fn is_prose(found: &Found) -> bool {
    let follows_a_word =
        (found.before.strip_suffix(' ')).is_some_and(|it| it.ends_with(char::is_alphabetic));
    found.label == "token: " && follows_a_word && is_word(found.value)
}

fn is_credential_name(name: &str) -> bool {
    // A name with a slash is a resource name. The invariants need those, so they do not match.
    static NAMED: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[[:word:].-]*NAME$"));
    NAMED.is_match(name)
}

/// From now on, hides this value wherever it appears.
pub(crate) fn remember_credential(value: &str) {
    let value = value.trim();
    if value.len() >= MIN_SECRET_BYTES {
        let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
        known.insert(value.to_owned());
    }
}

/// Remembers each value whose name says that it is a credential, as in a kubeconfig's user.
pub(crate) fn remember_credentials_in(value: &Value) {
    let remember = |name: &str, value: &Value| {
        if let Some(value) = value.as_str().filter(|_| is_credential_name(name)) {
            remember_credential(value);
        }
    };
    match value {
        Value::Object(fields) => {
            remember(value["name"].as_str().unwrap_or_default(), &value["value"]);
            for (name, value) in fields {
                remember(name, value);
                remember_credentials_in(value);
            }
        }
        Value::Array(items) => {
            for (flag, value) in items.iter().zip(items.iter().skip(1)) {
                let flag = flag.as_str().and_then(|flag| flag.strip_prefix("--"));
                remember(flag.unwrap_or_default(), value);
            }
            items.iter().for_each(remember_credentials_in);
        }
        Value::String(word) => {
            if let Some((name, value)) = word.split_once('=') {
                remember(name, &value.into());
            }
        }
        _ => {}
    }
}

/// Hides the credentials that this process has handled, and whatever has the form of one.
pub fn without_credentials(text: &str) -> String {
    // This cheap test lets most text skip the other patterns.
    static HINT: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"NAME|(?i-u:bearer|authorization)|://|eyJ|PRIVATE KEY|[A-Za-z0-9+/]{100}")
    });
    let mut text = without_known(text);
    if HINT.is_match(&text) {
        for (regex, is_secret) in FORMS.iter() {
            let secret = |groups: Captures| {
                let (start, value) = (groups.get(0)?.start(), groups.iter().flatten().last()?);
                let found = Found {
                    before: &text[..start],
                    label: &text[start..value.start()],
                    value: value.as_str(),
                };
                is_secret(&found).then(|| value.range())
            };
            text = without(&text, regex.captures_iter(&text).filter_map(secret));
        }
    }
    text
}

fn without_known(text: &str) -> String {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    let present = (known.iter()).filter(|it| it.len() <= text.len() && text.contains(it.as_str()));
    let mut places: Vec<_> = present
        .flat_map(|value| text.match_indices(value.as_str()))
        .map(|(start, value)| start..start + value.len())
        .collect();
    places.sort_by_key(|place| place.start);
    without(text, places)
}

/// Replaces each of `places` with [`HIDDEN`]. They are sorted, and may overlap.
fn without(text: &str, places: impl IntoIterator<Item = Range<usize>>) -> String {
    let (mut rest, mut end) = (String::new(), 0);
    for place in places {
        if let Some(between) = text.get(end..place.start) {
            rest.extend([between, HIDDEN]);
        }
        end = end.max(place.end);
    }
    rest + &text[end..]
}

/// Like [`without_credentials`] for JSON. It works string by string, so the JSON stays valid and
/// keeps its layout.
pub(crate) fn json_without_credentials(json: &str) -> String {
    static STRING: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\\n]|\\.)*""#));
    let (mut rest, mut end) = (String::with_capacity(json.len()), 0);
    let (mut key, mut previous) = ("", String::new());
    for literal in STRING.find_iter(json) {
        let (between, quoted) = (&json[end..literal.start()], literal.as_str());
        rest += between;
        end = literal.end();
        if json[end..].trim_start().starts_with(':') {
            key = quoted.trim_matches('"');
            rest += quoted;
            continue;
        }
        let value: String = serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned());
        // A variable's name and a flag come just before their value.
        let name = match between.trim() {
            ":" if key == "value" => &previous,
            ":" => key,
            "," if previous.starts_with("--") && !value.starts_with('-') => &previous,
            _ => "",
        };
        let shown = if IDENTIFIERS.contains(&name) {
            value.clone()
        } else if is_credential_name(name) && !is_setting(name, &value) {
            HIDDEN.to_owned()
        } else {
            without_credentials(&value)
        };
        match shown == value {
            true => rest += quoted,
            false => rest += &Value::String(shown).to_string(),
        }
        previous = value;
    }
    rest + &json[end..]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("--x=https://me:p@ss@host/a", "--x=https://***@host/a")]
    #[case("https://host/t/secret/channel", "https://host/t/***/channel")]
    #[case("Authorization: Bearer abc ok", "Authorization: Bearer *** ok")]
    #[case("authorization: Basic bWU6cHc=", "authorization: Basic ***")]
    #[case("sent bearer 0123456789", "sent bearer ***")]
    #[case(r#"{\"token\":\"0123456789abcdef\"}"#, r#"{\"token\":\"***\"}"#)]
    #[case(r#"{"password":"a \"b\" c","x":1}"#, r#"{"password":"***","x":1}"#)]
    #[case("client-key-data: LS0tLS1CRUdJTiBSU0E=", "client-key-data: ***")]
    #[case("    token: short\n", "    token: ***\n")]
    #[case("7 |   token: [s3cret", "7 |   token: [***")]
    #[case("token: >-\n  s3cret\n", "token: >-\n  ***\n")]
    #[case("token 0123456789abcdef0", "token ***")]
    #[case("  password: correct horse\nuser: me", "  password: ***\nuser: me")]
    #[case("DB_PASSWORD=123456 next", "DB_PASSWORD=*** next")]
    #[case("refresh-token: 'a b'", "refresh-token: '***'")]
    #[case("login --client-secret abc -v", "login --client-secret *** -v")]
    #[case("as eyJhbGciOiJSUzI1.eyJzdWIiOiJh.c2ln-_ here", "as *** here")]
    #[case(
        "a -----BEGIN EC PRIVATE KEY-----\nMHc=\n-----END EC PRIVATE KEY----- b",
        "a *** b"
    )]
    #[case("log:\nMHcC\nAQE=\n-----END PRIVATE KEY-----\nb", "log:\n***\nb")]
    fn credentials_are_hidden(#[case] text: &str, #[case] expected: &str) {
        assert_eq!(without_credentials(text), expected);
        assert_eq!(without_credentials(expected), expected);
    }

    #[rstest]
    fn other_text_stays(
        #[values(
            "https://host/a@b",
            "a token: expired",
            "invalid bearer token",
            "automountServiceAccountToken: false",
            "example.com/token: 5",
            "serviceAccountToken:\n  expirationSeconds: 3607",
            "--token-auth-file=tokens.csv"
        )]
        text: &str,
    ) {
        assert_eq!(without_credentials(text), text);
    }

    #[test]
    fn the_credentials_of_a_kubeconfigs_user_are_hidden_in_any_place() {
        remember_credentials_in(&json!({
            "username": "plain-user", "token": "first-of-five", "password": "first-of-five-and-more",
            "exec": {
                "args": ["--api-key", "third-of-five", "--token=fourth-of-five"],
                "env": [{"name": "MY_SECRET", "value": "fifth-of-five"}],
            },
        }));
        assert_eq!(
            without_credentials(
                "plain-user first-of-five first-of-five-and-more third-of-five fourth-of-five fifth-of-five"
            ),
            "plain-user *** *** *** *** ***"
        );
    }

    #[test]
    fn json_loses_its_credentials_and_nothing_else() {
        let document = |secret: &str| {
            json!({
                "args": ["--password", secret, "https://host", "me@host"],
                "env": [{"name": "API_TOKEN", "value": secret}, {"name": "MODE", "value": "fast"}],
                "flavors": {"example.com/token": "spot"},
                "message": format!("it said\n\"token\": \"{secret}\""),
                "password": secret,
            })
        };
        assert_eq!(
            json_without_credentials(&format!("{:#}", document("s3cret"))),
            format!("{:#}", document(HIDDEN))
        );
    }

    proptest! {
        #[test]
        fn json_stays_valid(texts in prop::collection::vec(r#"(token|://|[:="\\@ é\n]|-----BEGIN PRIVATE KEY-----){0,6}"#, 0..4)) {
            let hidden = json_without_credentials(&json!(texts).to_string());
            prop_assert_eq!(serde_json::from_str::<Vec<String>>(&hidden).unwrap().len(), texts.len());
        }
    }
}
