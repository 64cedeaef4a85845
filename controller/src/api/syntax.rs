//! Kubernetes' rules for names and labels.

fn has_valid_characters(text: &str, edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253
        && text.split('.').all(|part| {
            has_valid_characters(
                part,
                |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(),
                b"-",
            )
        })
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty()
        || (text.len() <= 63 && has_valid_characters(text, u8::is_ascii_alphanumeric, b"-_."))
}

/// Whether the text is valid as a label key or a resource name.
pub fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text
        .split_once('/')
        .map_or((None, text), |(prefix, name)| (Some(prefix), name));
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// Parses a boolean in any spelling that Kueue accepts in an annotation.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}
