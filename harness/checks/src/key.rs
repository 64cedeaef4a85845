//! The names by which steps and [`State`](crate::history::State) know objects.
//!
//! A key is `NAME` for a cluster-scoped object and for one in the scenario's own namespace, and
//! `NAMESPACE/NAME` for any other.

use std::borrow::Cow;

use crate::Scope;

/// The own namespace of a scenario that has a whole cluster, as it is kubectl's.
pub const DEFAULT_NAMESPACE: &str = "default";

/// The namespace as a key spells it, which is empty for the scenario's own.
pub(crate) fn qualifier(namespace: &str) -> &str {
    match namespace == DEFAULT_NAMESPACE || Scope::is_generated(namespace) {
        true => "",
        false => namespace,
    }
}

/// The key of the object with this namespace and name.
pub fn join<'a>(namespace: &str, name: &'a str) -> Cow<'a, str> {
    match qualifier(namespace) {
        "" => name.into(),
        namespace => format!("{namespace}/{name}").into(),
    }
}

/// The namespace of a key, which is empty for the scenario's own, and its name.
pub fn split(key: &str) -> (&str, &str) {
    let parts = key.split_once('/');
    parts.map_or(("", key), |(namespace, name)| (qualifier(namespace), name))
}

/// The key without a leading `default/`.
pub fn normal(key: &str) -> &str {
    match split(key) {
        ("", name) => name,
        _ => key,
    }
}

/// The key of the object called `name` in the same namespace as `key`.
pub fn sibling<'a>(key: &str, name: &'a str) -> Cow<'a, str> {
    join(split(key).0, name)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("", "a")]
    #[case("default", "a")]
    #[case("kc0123abcd", "a")]
    #[case("kcal-teams", "kcal-teams/a")]
    #[case("team", "team/a")]
    fn only_another_namespace_is_part_of_a_key(#[case] namespace: &str, #[case] key: &str) {
        assert_eq!(join(namespace, "a"), key);
        assert_eq!(normal(&format!("{namespace}/a")), key);
        assert_eq!(sibling(&join(namespace, "b"), "a"), key);
    }
}
