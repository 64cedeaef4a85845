//! Decodes an object without its `metadata.managedFields`. Nothing here reads them, and they take
//! more allocations than all the rest of a Workload.

use std::{borrow::Cow, fmt};

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeOwned, DeserializeSeed, IgnoredAny, IntoDeserializer, MapAccess, Visitor},
};

/// Decodes an object. A time or number that is out of its type's range is clamped.
pub fn decode<K: DeserializeOwned>(text: &str) -> serde_json::Result<K> {
    let exactly =
        |text: &str| serde_json::from_str(text).map(|WithoutManagedFields(object)| object);
    exactly(text).or_else(|error| {
        let mut object = serde_json::from_str(text)?;
        super::clamp::clamp(&mut object);
        exactly(&object.to_string()).map_err(|_| error)
    })
}

/// Deserializes an object without its managed fields. Unlike [`decode`], it does not clamp, and
/// works inside a larger document.
pub struct WithoutManagedFields<K>(pub K);

impl<'de, K: Deserialize<'de>> Deserialize<'de> for WithoutManagedFields<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        K::deserialize(Without(deserializer, &["metadata", "managedFields"])).map(Self)
    }
}

/// Wraps a deserializer, visitor, seed or map so that the field at the given path is skipped.
struct Without<T>(T, &'static [&'static str]);

struct Entries<A> {
    all: Without<A>,
    /// Whether the key that was read last is the first segment of the path.
    is_on_path: bool,
}

#[derive(Deserialize)]
struct FieldName<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Without<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_map(Without(visitor, self.1))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        visitor.visit_some(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Without<V> {
    type Value = V::Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.expecting(formatter)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<V::Value, A::Error> {
        self.0.visit_map(Entries {
            all: Without(map, self.1),
            is_on_path: false,
        })
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Without<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Without(deserializer, self.1))
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Entries<A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        let Without(map, path) = &mut self.all;
        while let Some(FieldName(name)) = map.next_key()? {
            if **path != [&*name] {
                self.is_on_path = path.first() == Some(&&*name);
                return seed.deserialize(name.into_deserializer()).map(Some);
            }
            map.next_value::<IgnoredAny>()?;
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        match &mut self.all {
            Without(map, [_, rest @ ..]) if self.is_on_path => {
                map.next_value_seed(Without(seed, rest))
            }
            Without(map, _) => map.next_value_seed(seed),
        }
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::Namespace;
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_the_objects_own_managed_fields_are_left_out() {
        let mut object = json!({
            "managedFields": 1,
            "metadata": {"a\"b": 2, "labels": {"managedFields": "3"}, "managedFields": [{}], "name": "n"},
            "spec": {"metadata": {"managedFields": [4]}},
        });
        let decoded: Value = decode(&object.to_string()).unwrap();
        let metadata = object["metadata"].as_object_mut().unwrap();
        metadata.remove("managedFields");
        assert_eq!(decoded, object);
    }

    #[test]
    fn a_built_in_kind_keeps_its_metadata() {
        let text = r#"{"metadata": {"managedFields": [{}], "name": "n"}}"#;
        let Namespace { metadata, .. } = decode(text).unwrap();
        assert_eq!(metadata.name.as_deref(), Some("n"));
        assert_eq!(metadata.managed_fields, None);
    }
}
