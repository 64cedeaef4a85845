//! The only use of the YAML crate.

pub use serde_yaml::Error;

pub fn parse(text: &str) -> Result<serde_json::Value, Error> {
    // Through YAML's own value type, which refuses a repeated key.
    serde_yaml::from_value(serde_yaml::from_str(text)?)
}

pub fn print(value: &serde_json::Value) -> Result<String, Error> {
    serde_yaml::to_string(value)
}
