//! Tells a typo from a different name.

/// The known name that the unknown `word` is most likely a misspelling of.
pub fn likely_typo_of<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let near = known
        .into_iter()
        .filter_map(|it| Some((typo_distance(word, it)?, it)));
    near.min().map(|(_, name)| name)
}

/// The edit distance between two names, if it is small enough for a typo.
fn typo_distance(word: &str, name: &str) -> Option<usize> {
    if word == name || word.len().abs_diff(name.len()) > 2 || word.len() > 320 {
        return None;
    }
    // A shared domain does not make two names similar.
    let (word, name) = match (word.rsplit_once('/'), name.rsplit_once('/')) {
        (Some((domain, word)), Some((same, name))) if domain == same => (word, name),
        _ => (word, name),
    };
    let (word, name) = (word.to_lowercase(), name.to_lowercase());
    let allowed = match word.len().max(name.len()) {
        _ if word != name && stem(&word) == stem(&name) => return None,
        0..4 => 0,
        4..10 => 1,
        _ => 2,
    };
    Some(strsim::osa_distance(&word, &name)).filter(|edits| *edits <= allowed)
}

/// What `team-a` and `team-b`, or `gpu1` and `gpu2`, have in common.
fn stem(name: &str) -> &str {
    match name.rsplit_once('-') {
        Some((stem, suffix)) if suffix.len() == 1 => stem,
        _ => name.trim_end_matches(|c: char| c.is_ascii_digit()),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("taem", "team", true)]
    #[case("admision", "admission", true)]
    #[case("ready", "Ready", true)]
    #[case("example.com/gpus", "example.com/gpu", true)]
    #[case("exmaple.com/gpu", "example.com/gpu", true)]
    #[case("example.com/tpu", "example.com/gpu", false)]
    #[case("team-b", "team-a", false)]
    #[case("pool2", "pool1", false)]
    #[case("west", "east", false)]
    #[case("a", "b", false)]
    fn tells_a_typo_from_a_different_name(
        #[case] word: &str,
        #[case] name: &str,
        #[case] is_typo: bool,
    ) {
        assert_eq!(super::likely_typo_of(word, [name]).is_some(), is_typo);
    }
}
