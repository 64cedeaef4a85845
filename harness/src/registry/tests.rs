//! Tests of what a registry refuses. The example program covers one that is installed.

use rstest::rstest;

use super::*;

const BUDGET: Kind = Kind::namespaced("Budget", "example.com", "v1", "budgets");
const PROFILE: Profile = Profile {
    name: "budgets",
    about: "",
    areas: &["budgets"],
    requires: &[],
    since: None,
};

fn queued(kind: Kind) -> JobKind {
    JobKind::new(kind, "example.com/budget", Hold::Suspend("spec.suspend"))
}

fn with_steps(patterns: &[&'static str]) -> Registry {
    patterns.iter().fold(Registry::new(), |registry, pattern| {
        registry.when(pattern, "", |_| Ok(Action::new(async |_| Ok(()))))
    })
}

#[rstest]
#[case::built_in_kind(Registry::new().kind(kind::POD), "the kind `Pod` is already")]
#[case::built_in_job_kind(Registry::new().job_kind(queued(kind::JOB)), "the kind `Job` is already")]
#[case::plain_and_job(Registry::new().kind(BUDGET).job_kind(queued(BUDGET)), "the kind `Budget` is already")]
#[case::kind_name(Registry::new().kind(Kind { name: "budget", ..BUDGET }), "`budget` cannot be the name of a kind")]
#[case::child(Registry::new().job_kind(JobKind { children: &[BUDGET], ..queued(Kind { name: "Plan", ..BUDGET }) }), "`Plan` refers to the kind `Budget`")]
#[case::capability(Registry::new().capability(Capability::optional("cohorts", "")), "the capability `cohorts` is already")]
#[case::capability_name(Registry::new().capability(Capability::optional("a b", "")), "`a b` cannot be the name")]
#[case::profile(Registry::new().profile(Profile { name: "core", ..PROFILE }), "the profile `core` is already")]
#[case::folder(Registry::new().profile(Profile { areas: &["jobs"], ..PROFILE }), "the profile folder `jobs` is already")]
#[case::requirement(Registry::new().profile(Profile { requires: &["magic"], ..PROFILE }), "refers to the capability `magic`")]
#[case::empty(with_steps(&[""]), "it is empty")]
#[case::unclosed(with_steps(&["a budget[ of {count}"]), "its `[` has no partner")]
#[case::unopened(with_steps(&["a budget name}"]), "its `}` has no partner")]
#[case::argument(with_steps(&["a budget {string}"]), "`{string}` is not an argument")]
#[case::choice(with_steps(&["a <big|> budget"]), "one of its choices is empty")]
#[case::narrower(with_steps(&["Budget {name} is deleted"]), "also matches `{object} is deleted")]
#[case::wider(with_steps(&["{object} fails"]), "also matches `Job {name} <succeeds|fails>")]
#[case::own(with_steps(&["a budget", "a budget[ again]"]), "`a budget` also matches `a budget`")]
fn refuses(#[case] registry: Registry, #[case] expected: &str) {
    let message = registry.validate().err().unwrap().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn punctuation_in_a_pattern_stands_for_itself() {
    let tables = with_steps(&["it costs $1.50 (net)"]).validate().unwrap();
    let matches = |text| tables.steps[0].regex.is_match(text);
    assert_eq!(
        ["it costs $1.50 (net)", "it costs $1x50 (net)"].map(matches),
        [true, false]
    );
}

#[test]
fn a_registry_that_comes_after_the_first_use_installs_nothing() {
    assert!(Profile::named("core").is_ok());
    let registry = Registry::new().kind(BUDGET).profile(PROFILE);
    assert_eq!(registry.install(), Err(RegistryError::TooLate));
    assert_eq!(Kind::named("Budget"), None);
}
