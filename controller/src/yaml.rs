//! YAML in and out.

pub use serde_yaml::Error;

/// Reads UTF-8, or UTF-16 with a byte order mark. The parser limits nesting and aliases too.
pub fn parse(bytes: &[u8]) -> Result<serde_json::Value, Box<serde_saphyr::Error>> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
    };
    serde_saphyr::from_reader_with_options(bytes, options).map_err(Box::new)
}

pub fn print(value: &serde_json::Value) -> Result<String, Error> {
    serde_yaml::to_string(value)
}
