//! Pages and lists that must follow the code.

use kueue_conformance_checks::items;
use kueue_conformance_harness::{
    capability,
    commands::list,
    report,
    suite::{
        Source, Suite,
        profile::{self, Profile},
    },
    util::yaml,
};

#[test]
fn the_step_reference_is_current() {
    assert!(
        include_str!("../../docs/steps.md") == list::vocabulary(),
        "run: cargo run -- steps > docs/steps.md"
    );
}

#[test]
fn the_schema_is_current() {
    assert!(
        include_str!("../../docs/report.schema.json") == report::schema(),
        "run: cargo run -- schema > docs/report.schema.json"
    );
}

#[test]
fn every_scenario_about_the_implementation_has_a_profile_and_every_profile_requires_some() {
    let scenarios = kueue_conformance::bundle(None)
        .suite(&[])
        .unwrap()
        .scenarios;
    let strays = scenarios
        .iter()
        .filter(|scenario| !scenario.platform && Profile::of(scenario).is_none());
    assert_eq!(
        strays
            .map(|scenario| scenario.id.as_str())
            .collect::<Vec<_>>(),
        [""; 0]
    );
    for profile in profile::ALL {
        let mut own = scenarios
            .iter()
            .filter(|scenario| Profile::of(scenario) == Some(profile));
        assert!(
            own.any(|scenario| profile.options_of(scenario, false).is_empty()),
            "{}",
            profile.name
        );
    }
}

#[test]
fn the_example_scenario_lints() {
    let page = include_str!("../../docs/scenarios.md");
    let text = page
        .split("```")
        .find_map(|block| block.strip_prefix("gherkin\n"))
        .unwrap()
        .to_owned();
    assert_eq!(
        Suite::load([Source {
            path: "example.feature".to_owned(),
            text
        }])
        .unwrap()
        .scenarios
        .len(),
        1
    );
}

#[test]
fn every_capability_has_a_scenario() {
    let scenarios = kueue_conformance::bundle(None)
        .suite(&[])
        .unwrap()
        .scenarios;
    let is_needed = |name: &&str| {
        scenarios
            .iter()
            .any(|scenario| scenario.capabilities.iter().any(|needed| needed == name))
    };
    let unused: Vec<_> = capability::ALL
        .iter()
        .map(|capability| capability.name)
        .filter(|name| !is_needed(name))
        .collect();
    assert_eq!(unused, [""; 0]);
}

#[test]
fn every_known_bug_is_an_expected_failure_of_its_releases() {
    let rows: Vec<Vec<&str>> = include_str!("../../docs/known-bugs.md")
        .lines()
        .filter(|line| line.contains("| `"))
        .map(|line| line.split('|').map(str::trim).collect())
        .collect();
    assert!(!rows.is_empty());
    for row in rows {
        let entry = format!("- scenario: {}\n", row[2].trim_matches('`'));
        for release in row[3].split(", ") {
            let (minor, _patch) = release.rsplit_once('.').unwrap();
            let target = std::fs::read_to_string(format!("fixtures/targets/kueue-{minor}.yaml"));
            assert!(target.unwrap().contains(&entry), "{release}: {entry}");
        }
    }
}

#[test]
fn each_built_in_expected_failure_names_one_step_and_what_is_seen() {
    let bundle = kueue_conformance::bundle(None);
    let suite = Suite::load(bundle.features).unwrap();
    let mut checked = 0;
    let targets = bundle
        .fixtures
        .iter()
        .filter(|it| it.path.starts_with("fixtures/targets/"));
    for target in targets {
        for entry in items(&yaml::value(&target.text).unwrap()["expectedFailures"]) {
            let mut scenarios = suite.scenarios.iter();
            let scenario = scenarios.find(|it| entry["scenario"] == it.id).unwrap();
            let alike = scenario.steps.iter().filter(|it| entry["step"] == it.value);
            let names_one = match (alike.count() as u64, entry["occurrence"].as_u64()) {
                (count, Some(occurrence)) => count > 1 && occurrence <= count,
                (count, None) => count == u64::from(entry["invariant"].is_null()),
            };
            assert!(names_one && entry["seen"].is_string(), "{entry}");
            checked += 1;
        }
    }
    assert!(checked > 100);
}

#[test]
fn every_scenario_cites_its_promise() {
    for scenario in kueue_conformance::bundle(None)
        .suite(&[])
        .unwrap()
        .scenarios
    {
        let page = scenario.promised_by.unwrap_or_default();
        assert!(page.starts_with("https://"), "{}", scenario.file);
    }
}

#[test]
fn a_scenario_is_provisional_only_if_the_newest_release_fails_it() {
    let target = include_str!("../../fixtures/targets/kueue-v0.19.yaml");
    let scenarios = kueue_conformance::bundle(None)
        .suite(&[])
        .unwrap()
        .scenarios;
    let provisional = Vec::from_iter(
        scenarios
            .iter()
            .filter(|it| it.tags.iter().any(|tag| tag == "provisional")),
    );
    assert!(!provisional.is_empty());
    for scenario in provisional {
        assert!(
            target.contains(&format!("- scenario: {}\n", scenario.id)),
            "{}",
            scenario.id
        );
    }
}
