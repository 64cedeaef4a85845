//! The order of crates and modules that ARCHITECTURE.md describes.

use std::{
    fs,
    path::{Path, PathBuf},
};

use regex::Regex;
use rstest::rstest;

/// A module of the harness may import only from those before it.
const HARNESS_MODULES: [&str; 20] = [
    "exit",
    "text",
    "util",
    "outcome",
    "capability",
    "requirements",
    "evidence",
    "client",
    "process",
    "binaries",
    "nodes",
    "implementation",
    "backend",
    "world",
    "steps",
    "suite",
    "registry",
    "report",
    "run",
    "commands",
];

fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries
            .flat_map(|entry| rust_files(&entry.unwrap().path()))
            .collect(),
        Err(_) if path.extension().is_some_and(|extension| extension == "rs") => {
            vec![path.to_owned()]
        }
        Err(_) => Vec::new(),
    }
}

/// The first segments of the paths that start at the crate's root, in a file `depth` modules below it.
fn imported_modules(code: &str, depth: usize) -> Vec<String> {
    let root = Regex::new(&format!(r"\b(?:crate::|(?:super::){{{depth}}})")).unwrap();
    let mut modules = Vec::new();
    for found in root.find_iter(code) {
        let (mut nesting, mut starts_path) = (0, true);
        for token in code[found.end()..].split_inclusive(['{', '}', ',', ';']) {
            let mut words = token
                .trim_start()
                .split(|c: char| !c.is_alphanumeric() && c != '_');
            modules.extend(
                words
                    .next()
                    .filter(|word| starts_path && !word.is_empty())
                    .map(str::to_owned),
            );
            nesting += i32::from(token.ends_with('{')) - i32::from(token.ends_with('}'));
            starts_path = nesting == 1 && token.ends_with(['{', ',']);
            if nesting <= 0 || !code[found.end()..].starts_with('{') {
                break;
            }
        }
    }
    modules
}

#[test]
fn imports_are_found_however_they_are_written() {
    let code = "use crate::{a::{X, y}, b, c::Z};\nuse super::super::d::W;\nuse super::e;\nfn f() { crate::g::h(i, j) }";
    assert_eq!(imported_modules(code, 2), ["a", "b", "c", "d", "g"]);
}

#[test]
fn a_module_of_the_harness_imports_only_from_those_below_it() {
    let source = repository("harness/src");
    let rank = |module: &str| HARNESS_MODULES.iter().position(|known| *known == module);
    let mut upward = Vec::new();
    for file in rust_files(&source) {
        let path = file.strip_prefix(&source).unwrap().with_extension("");
        let segments = Vec::from_iter(
            path.iter()
                .map(|it| it.to_str().unwrap())
                .filter(|it| *it != "mod"),
        );
        // Unit tests may set their cases up with any layer.
        if segments == ["lib"] || segments.iter().any(|it| it.ends_with("tests")) {
            continue;
        }
        let own = rank(segments[0])
            .unwrap_or_else(|| panic!("{} has no place in the order", segments[0]));
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let code = String::from_iter(
            code.split_inclusive('\n')
                .filter(|line| !line.trim_start().starts_with("//")),
        );
        for module in imported_modules(&code, segments.len()) {
            if rank(&module).is_none_or(|imported| imported > own) {
                upward.push(format!("{} imports {module}", path.display()));
            }
        }
    }
    assert!(upward.is_empty(), "{upward:#?}");
}

#[rstest]
#[case::scheduler("controller/scheduler", &["kube", "k8s-openapi", "tokio", "jiff", "kueue-conformance-"])]
#[case::checks("harness/checks", &["kube", "k8s-openapi", "tokio", "futures", "kueue-conformance-"])]
#[case::controller("controller", &["kueue-conformance-harness", "kueue-conformance-checks"])]
#[case::harness("harness", &["kueue-conformance-controller", "kueue-conformance-scheduler"])]
fn a_crate_does_without(#[case] folder: &str, #[case] forbidden: &[&str]) {
    let manifest = fs::read_to_string(repository(folder).join("Cargo.toml")).unwrap();
    let found = Vec::from_iter(
        manifest
            .lines()
            .filter(|line| forbidden.iter().any(|name| line.starts_with(name))),
    );
    assert!(found.is_empty(), "{found:?}");
}
