//! The ConfigMaps and Secrets that a pod reads its variables and files from.

use std::path::{Component, Path, PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

use kueue_conformance_checks::{Object, items};

/// The ConfigMaps and Secrets in the pod's namespace.
#[derive(Default)]
pub struct Sources<'a> {
    pub config_maps: Vec<&'a Value>,
    pub secrets: Vec<&'a Value>,
}

/// One key of a ConfigMap or Secret.
pub struct Entry<'a> {
    pub key: &'a str,
    pub text: String,
    /// The ConfigMap that holds the entry, if the entry is in its `data`.
    pub config_map: Option<&'a Value>,
}

impl<'a> Sources<'a> {
    /// The entries of a ConfigMap, or `None` if it does not exist.
    pub fn config_map(&self, name: &Value) -> Option<Vec<Entry<'a>>> {
        let map = *self.config_maps.iter().find(|map| name == map.name())?;
        let mut entries = entries(&map["data"], &map["binaryData"]);
        for entry in &mut entries {
            entry.config_map = map["data"].get(entry.key).map(|_| map);
        }
        Some(entries)
    }

    pub fn secret(&self, name: &Value) -> Option<Vec<Entry<'a>>> {
        let secret = *self.secrets.iter().find(|secret| name == secret.name())?;
        Some(entries(&secret["stringData"], &secret["data"]))
    }

    /// The file that a container sees at `path`, if it is mounted from a ConfigMap or Secret.
    pub fn mounted(&self, pod: &Value, container: &Value, path: &str) -> Option<Entry<'a>> {
        let path = absolute(&Path::new(container["workingDir"].text()).join(path));
        let below = items(&container["volumeMounts"])
            .iter()
            .filter_map(|mount| {
                let root = absolute(Path::new(mount["mountPath"].text()));
                Some((mount, path.strip_prefix(root).ok()?))
            });
        let (mount, rest) = below.min_by_key(|(_, rest)| rest.components().count())?;
        let inside = Path::new(mount["subPath"].text()).join(rest);
        let mut volumes = items(&pod["volumes"]).iter();
        let volume = volumes.find(|volume| volume["name"] == mount["name"])?;
        let mut sources = items(&volume["projected"]["sources"])
            .iter()
            .chain([volume])
            .rev();
        sources.find_map(|source| self.file(source, &inside))
    }

    fn file(&self, source: &Value, path: &Path) -> Option<Entry<'a>> {
        let (entries, listed) = match (&source["configMap"], &source["secret"]) {
            (Value::Null, secret) => {
                let name = secret.get("secretName").unwrap_or(&secret["name"]);
                (self.secret(name)?, items(&secret["items"]))
            }
            (map, _) => (self.config_map(&map["name"])?, items(&map["items"])),
        };
        let is_here = |name: &str| absolute(Path::new(name)) == absolute(path);
        entries.into_iter().find(|entry| match listed {
            [] => is_here(entry.key),
            _ => (listed.iter()).any(|it| it["key"] == entry.key && is_here(it["path"].text())),
        })
    }
}

fn entries<'a>(plain: &'a Value, encoded: &'a Value) -> Vec<Entry<'a>> {
    let pairs = |map: &'a Value| map.as_object().into_iter().flatten();
    let decoded = pairs(encoded)
        .filter(|(key, _)| plain.get(key).is_none())
        .filter_map(|(key, value)| {
            let bytes = STANDARD.decode(value.text()).ok()?;
            Some((key, String::from_utf8(bytes).ok()?))
        });
    let all = pairs(plain).map(|(key, value)| (key, value.text().to_owned()));
    let entry = |(key, text): (&'a String, String)| Entry {
        key,
        text,
        config_map: None,
    };
    all.chain(decoded).map(entry).collect()
}

/// Resolves a path against the container's root, and removes `.` and `..`.
fn absolute(path: &Path) -> PathBuf {
    let mut clean = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::Normal(name) => clean.push(name),
            Component::ParentDir => _ = clean.pop(),
            _ => {}
        }
    }
    clean
}
