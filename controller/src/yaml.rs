//! Reads and prints YAML.

use std::borrow::Cow;

use serde::de::Error as _;
pub use serde_yaml::Error;

/// Decodes UTF-8, or UTF-16 with a byte-order mark. The error says what to do about other bytes.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, &'static str> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, ..) if text.contains('\0') => Err(
            "this is not UTF-8 text, and may be UTF-16 without a byte-order mark; save the file as UTF-8",
        ),
        (_, _, true) => Err("this is not UTF-8 or UTF-16 text; save the file as UTF-8"),
        (text, ..) => Ok(text),
    }
}

/// Decodes and parses one document. The parser limits nesting and aliases.
pub fn parse(bytes: &[u8]) -> Result<serde_json::Value, Box<serde_saphyr::Error>> {
    let text = decode(bytes).map_err(|message| Box::new(serde_saphyr::Error::custom(message)))?;
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(&text, options).map_err(|error| {
        // The parser notices such a space only on a later line.
        Box::new(
            match text.lines().position(|line| line.contains(":\u{a0}")) {
                Some(index) => serde_saphyr::Error::custom(format!(
                    "line {} has a no-break space where YAML needs a plain one",
                    index + 1
                )),
                None => error,
            },
        )
    })
}

/// Prints a value as one YAML document.
pub fn print(value: &serde_json::Value) -> Result<String, Error> {
    serde_yaml::to_string(value)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case::marked_utf16(b"\xff\xfea\0:\0 \0b\0", r#"{"a":"b"}"#)]
    #[case::unmarked_utf16(b"a\0:\0 \0b\0", "UTF-16 without a byte-order mark")]
    #[case::no_break_space("a:\u{a0}b\nc: d".as_bytes(), "line 1 has a no-break space")]
    #[case::latin_1(b"a: caf\xe9", "not UTF-8 or UTF-16 text")]
    fn bytes_are_decoded_or_refused_with_advice(#[case] bytes: &[u8], #[case] expected: &str) {
        let result =
            super::parse(bytes).map_or_else(|error| error.to_string(), |it| it.to_string());
        assert!(result.contains(expected), "{result}");
    }
}
