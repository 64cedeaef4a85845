//! The tags that mean something to the harness.

use crate::{outcome::PROVISIONAL, text, util::version::Minor};

const MAX_ID_BYTES: usize = 120;
const FLAGS: [&str; 3] = ["platform", "slow", "containers"];
const PREFIXES: [&str; 2] = ["needs", "kubernetes"];
/// Other Cucumber runners obey these tags, so an author would expect them to have an effect.
const FOREIGN: [&str; 3] = ["serial", "allow.skipped", "retry"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tag<'a> {
    Id(&'a str),
    Needs(&'a str),
    MinKubernetes(Minor),
    MaxKubernetes(Minor),
    Platform,
    Slow,
    Containers,
    Free,
}

impl<'a> Tag<'a> {
    /// Reads a tag without its `@`.
    pub fn parse(tag: &'a str, capabilities: &[&str]) -> Result<Self, String> {
        let refuse = |problem: String| format!("@{tag}: {problem}");
        let minor = |text: &str| text.parse().map_err(|error| refuse(format!("{error}")));
        if let Some(filter) = super::job_kinds::filters(tag) {
            return filter.map(|_| Self::Free).map_err(refuse);
        }
        match tag.split_once('.') {
            Some(("id", id)) if is_id(id) => Ok(Self::Id(id)),
            Some(("id", _)) => Err(refuse(format!(
                "an id is up to {MAX_ID_BYTES} ASCII letters, digits, `.`, `-` and `_`, and starts and ends with a letter or digit"
            ))),
            Some(("needs", name)) if capabilities.contains(&name) => Ok(Self::Needs(name)),
            Some(("needs", name)) => Err(refuse(format!(
                "unknown capability; {}",
                text::suggestion(name, capabilities)
            ))),
            Some((PROVISIONAL, _)) => Ok(Self::Free),
            Some(("kubernetes", bound)) => match bound.split_once('.') {
                Some(("min", version)) => minor(version).map(Self::MinKubernetes),
                Some(("max", version)) => minor(version).map(Self::MaxKubernetes),
                _ => Err(refuse(format!("did you mean {}?", usage("kubernetes")))),
            },
            _ if tag == "platform" => Ok(Self::Platform),
            _ if tag == "slow" => Ok(Self::Slow),
            _ if tag == "containers" => Ok(Self::Containers),
            _ => free_tag(tag, capabilities).map_err(refuse),
        }
    }
}

fn is_id(id: &str) -> bool {
    let is_plain = |c: char| c.is_ascii_alphanumeric();
    id.len() <= MAX_ID_BYTES
        && id.starts_with(is_plain)
        && id.ends_with(is_plain)
        && id.chars().all(|c| is_plain(c) || ".-_".contains(c))
}

fn usage(prefix: &str) -> &'static str {
    match prefix {
        "id" => "@id.NAME",
        "needs" => "@needs.CAPABILITY",
        _ => "@kubernetes.min.1.27 or @kubernetes.max.1.31",
    }
}

/// Accepts a tag that means nothing to the harness. A near miss of a reserved tag is refused,
/// because it would be ignored and the scenario would run where it should not.
fn free_tag<'a>(tag: &str, capabilities: &[&str]) -> Result<Tag<'a>, String> {
    if FOREIGN.contains(&tag) || tag.starts_with("retry(") {
        return Err(
            "this runner has no such tag: the steps decide what runs alone, and nothing is retried"
                .to_owned(),
        );
    }
    // "flow" is one letter from "slow", but is likely to be meant as a tag of its own.
    if let Some(flag) = text::nearest(tag, FLAGS).filter(|_| tag != "flow") {
        return Err(format!("did you mean @{flag}?"));
    }
    let (head, rest) = tag
        .split_once(|c: char| !c.is_alphanumeric())
        .unwrap_or((tag, ""));
    let prefix = match head {
        "k8s" | "kube" if rest.starts_with("min") || rest.starts_with("max") => Some("kubernetes"),
        _ if head.eq_ignore_ascii_case("id") => Some("id"),
        _ if rest.is_empty() => (head == "needs").then_some("needs"),
        _ if tag[head.len()..].starts_with('.') && capabilities.contains(&rest) => Some("needs"),
        _ => text::nearest(head, PREFIXES),
    };
    match prefix {
        Some(prefix) => Err(format!("did you mean {}?", usage(prefix))),
        None if tag.ends_with([',', ';']) => Err("tags are separated by spaces alone".to_owned()),
        None => Ok(Tag::Free),
    }
}
