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

    /// Decodes the object into `T`, which may declare only some of its fields. A null counts as
    /// absent, as it does for Kubernetes, which prunes it only where a schema describes the field.
    pub fn decode<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.text()).or_else(|_| {
            let mut object = serde_json::from_str(self.text())?;
            remove_nulls(&mut object);
            serde_json::from_str(&object.to_string())
        })
    }

    pub fn to_value(&self) -> Value {
        self.decode().unwrap_or_default()
    }
}

fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        Value::Object(fields) => fields.retain(|_, field| {
            remove_nulls(field);
            !field.is_null()
        }),
        _ => {}
    }
}

/// A null counts as absent. Before 1.34 every pod template has `creationTimestamp: null`, which a
/// merge patch of the list that holds the template removes.
impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        let without_nulls = |json: &Self| {
            let mut object = json.to_value();
            remove_nulls(&mut object);
            object
        };
        self.text() == other.text() || without_nulls(self) == without_nulls(other)
    }
}
