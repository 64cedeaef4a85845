//! Reads Prometheus' text format.

use std::{collections::BTreeMap, sync::LazyLock};

use regex::Regex;

pub type Labels = BTreeMap<String, String>;

pub struct Sample {
    pub name: String,
    pub labels: Labels,
    pub value: f64,
}

pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("patterns are constants, and a test uses each")
}

impl Sample {
    pub fn parse(line: &str) -> Option<Self> {
        static LINE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"^([\w:]+)(?:\{((?:"(?:\\.|[^"\\])*"|[^"}])*)\})? (\S+)"#));
        static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(\w+)="((?:\\.|[^"\\])*)""#));
        let parts = LINE.captures(line)?;
        let labels = LABEL.captures_iter(parts.get(2).map_or("", |labels| labels.as_str()));
        Some(Self {
            name: parts[1].to_owned(),
            labels: labels.map(|l| (l[1].to_owned(), l[2].to_owned())).collect(),
            value: parts[3].parse().ok()?,
        })
    }
}
