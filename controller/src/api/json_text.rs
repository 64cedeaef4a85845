//! JSON that is kept as text until it is needed.

use std::sync::Arc;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

/// A JSON object, compared by value. As text it takes a fraction of the memory of a decoded one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct JsonText(Option<Arc<RawValue>>);

impl JsonText {
    pub fn from_value(object: &Value) -> Self {
        Self(serde_json::value::to_raw_value(object).ok().map(Arc::from))
    }

    fn text(&self) -> &str {
        self.0.as_deref().map_or("{}", RawValue::get)
    }

    /// Decodes the object into `T`, which may declare only some of its fields.
    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.text())
    }

    pub fn to_value(&self) -> Value {
        self.decode().unwrap_or_default()
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text() || self.to_value() == other.to_value()
    }
}
