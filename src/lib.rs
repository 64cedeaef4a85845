//! The built-in scenarios and fixtures, for the program and for other crates' tests.

use std::path::PathBuf;

use include_dir::{Dir, include_dir};
use kueue_conformance_harness::{run::Bundle, suite::Source};

static FEATURES: Dir = include_dir!("$CARGO_MANIFEST_DIR/features");
static FIXTURES: Dir = include_dir!("$CARGO_MANIFEST_DIR/fixtures");
static KIND_CONFIGS: Dir = include_dir!("$CARGO_MANIFEST_DIR/kind-configs");

/// The built-in suite. `reference` is the path of the `kueue-conformance` program, which the target
/// `reference` runs as its manager.
pub fn bundle(reference: Option<PathBuf>) -> Bundle {
    let mut features = sources("features", &FEATURES);
    features.retain(|source| source.path.ends_with(".feature"));
    Bundle {
        features,
        fixtures: [
            sources("fixtures", &FIXTURES),
            sources("kind-configs", &KIND_CONFIGS),
        ]
        .concat(),
        reference,
    }
}

fn sources(root: &str, folder: &Dir) -> Vec<Source> {
    let own = folder.files().map(|file| Source {
        path: format!("{root}/{}", file.path().display()),
        text: String::from_utf8_lossy(file.contents()).into_owned(),
    });
    own.chain(folder.dirs().flat_map(|inner| sources(root, inner)))
        .collect()
}
