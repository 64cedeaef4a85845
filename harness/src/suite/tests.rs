//! Tests of loading feature files and selecting scenarios, with a made-up vocabulary.

use clap::Parser;
use rstest::rstest;

use super::*;

fn load(files: &[&str]) -> Result<Suite, LintErrors> {
    let vocabulary = Vocabulary {
        check: |steps, _| {
            let unknown = steps.iter().filter(|step| step.value.contains("unknown"));
            unknown
                .map(|step| (step.position.line, "unknown step".to_owned()))
                .collect()
        },
        nearest: |text| format!("known {text}"),
        capabilities: vec!["multikueue", "provisioning"],
    };
    let sources = files.iter().zip(1..).map(|(text, n)| Source {
        path: format!("jobs/{n}.feature"),
        text: (*text).to_owned(),
    });
    Suite::load_with(sources, &vocabulary)
}

fn problems(text: &str) -> Vec<(usize, String)> {
    match load(&[text]) {
        Err(LintErrors::Problems(problems)) => problems
            .into_iter()
            .map(|problem| (problem.line, problem.message))
            .collect(),
        other => panic!("expected problems, got {other:?}"),
    }
}

const FULL: &str = r#"# language: en
@needs.multikueue @kubernetes.min.1.27 @kubernetes.max.1.33
Feature: Café
  Scenarios here are about one thing.
  Note: this is prose.

  Background:
    Given a queue

  @id.plain @core # a comment
  Scenario: Plain
    # a comment
    When this is applied:
      """yaml
      a:
        # kept
        b: 1

      """
    Then it has:
      | \d+ | a \| b |
      |     | é      |

  @slow
  Rule: Sizes
    Background:
      Given a node

    @id.size @kubernetes.min.1.30 @kubernetes.max.1.34
    Scenario Outline: Sized
      Then it runs <pods> pods

      Examples:
        | size     | pods |
        # a comment
        | Very big | 9    |

      @platform
      Examples: More
        | size | pods |
        | 1.5  | 1    |
"#;

#[test]
fn a_feature_becomes_a_flat_list_of_scenarios() {
    let scenarios = load(&[FULL]).unwrap().scenarios;
    let places: Vec<_> = scenarios
        .iter()
        .map(|s| (s.id.as_str(), s.name.as_str(), s.line, s.slow, s.platform))
        .collect();
    assert_eq!(
        places,
        [
            ("plain", "Plain", 11, false, false),
            ("size.very-big", "Sized (Very big)", 36, true, false),
            ("size.1-5", "Sized (1.5)", 41, true, true),
        ]
    );
    let (plain, row) = (&scenarios[0], &scenarios[1]);
    assert_eq!(
        (plain.feature.as_str(), plain.area.as_str()),
        ("Café", "jobs")
    );
    assert_eq!(
        plain.steps[1].docstring.as_deref(),
        Some("a:\n  # kept\n  b: 1\n\n")
    );
    assert_eq!(
        plain.steps[2].table.as_ref().unwrap().rows,
        [["\\d+", "a | b"], ["", "é"]]
    );
    let steps: Vec<_> = row
        .steps
        .iter()
        .map(|step| (step.value.as_str(), step.position.line))
        .collect();
    assert_eq!(
        steps,
        [("a queue", 8), ("a node", 27), ("it runs 9 pods", 31)]
    );
    assert_eq!(row.capabilities, ["multikueue"]);
    assert_eq!(
        (row.min_kubernetes, row.max_kubernetes),
        (Some(Minor::new(1, 30)), Some(Minor::new(1, 33)))
    );
}

#[rstest]
#[case::byte_order_mark(format!("\u{feff}{FULL}"))]
#[case::crlf(FULL.replace('\n', "\r\n"))]
#[case::no_last_newline(FULL.trim_end().to_owned())]
#[case::tabs(FULL.replace("\n    Then ", "\n\tThen\t").replace("| 9 ", "|\t9\t"))]
#[case::trailing_spaces(FULL.replace("|\n", "|  \n").replace("queue\n", "queue \t\n").replace("\"\n", "\" \n"))]
#[case::no_break_spaces(FULL.replace("    Given a ", "\u{a0}\u{a0}Given\u{a0}a\u{a0}"))]
fn the_way_a_file_is_saved_changes_nothing(#[case] text: String) {
    assert_eq!(
        load(&[&text]).unwrap().scenarios,
        load(&[FULL]).unwrap().scenarios
    );
}

/// Each case is lines 4 onwards of a file, with `;` for a line break.
#[rstest]
#[case("Given unknown;Then b", 4, "unknown step")]
#[case(
    "Gvien a;Then b",
    4,
    "did you mean `Given`? The nearest known step is: known a"
)]
#[case("Given a;then b", 5, "did you mean `Then`?")]
#[case("Then a;it also holds", 5, "a step starts with Given")]
#[case("Some description;Then b", 4, "a step starts with Given")]
#[case("Then", 4, "`Then` has no step")]
#[case(
    "Then a;| x |;| 1 | 2 |",
    6,
    "this row has 2 cells, and the table's first row has 1"
)]
#[case("Then a;| x | y |;| 1 |", 6, "this row has 1 cells")]
#[case("Then a;| x | y", 5, "ends with `|`")]
#[case("| x |;Then a", 4, "a table belongs directly below")]
#[case("Then a;\"\"\";text", 5, "never closed")]
#[case("Then a;\"\"\"text\"\"\"", 5, "starts on the line after")]
#[case("Then a;\"\"\"a: 1;b: 2;\"\"\"", 5, "starts on the line after")]
#[case("Given a;And b", 3, "no `Then`")]
#[case("Then a;When b", 5, "ends with a `Then`")]
#[case("", 3, "no steps")]
#[case("Then a;@id.b;Senario: B;Then b", 6, "did you mean `Scenario:`?")]
#[case("Then a;@id.b;Scenario B;Then b", 6, "needs a colon")]
#[case("Then a;@id.b;Then b", 6, "a step takes no tags")]
#[case("Then a;@slow", 5, "tags that belong to nothing")]
#[case("Then a;Scenario: B;Then b", 5, "needs a tag @id")]
#[case("Then a;@id.b @id.c;Scenario: B;Then b", 6, "more than one @id")]
#[case(
    "Then a;@id.a;Scenario: B;Then b",
    6,
    "`a` is already used at jobs/1.feature:3"
)]
#[case("Then a;@id.b;Scenario:;Then b", 6, "no name")]
#[case("Then a;Background:;Given b", 5, "comes once, before the scenarios")]
#[case("Then a;Feature: G", 5, "only one `Feature:`")]
#[case("Then a;Rule: R", 5, "the rule has no scenarios")]
#[case("Then a;@id.b;Scenario Outline: B;Then <x>", 6, "no `Examples:`")]
#[case("Then <x>;Examples:;| x |", 5, "at least one row of values")]
#[case("Then <x>;Examples:", 5, "at least one row of values")]
#[case("Then <y>;Examples:;| x |;| 1 |", 4, "<y> is not a column")]
#[case(
    "Then <x>;Examples:;| x | y |;| 1 | 2 |",
    6,
    "nothing uses the column <y>"
)]
#[case("Then <x>;Examples:;| x | x |;| 1 | 2 |", 6, "given twice")]
#[case(
    "Then <x>;Examples:;| x |;| A b |;| a-b |",
    8,
    "`a.a-b` is already used"
)]
#[case("Then <x>;Examples:;| x |;| ? |", 7, "needs an ASCII letter or digit")]
#[case(
    "Then <x>;Examples:;| x |;| 1 |;Then b",
    8,
    "is a step, and belongs in"
)]
#[case("Then <x>;@id.b;Examples:;| x |;| 1 |", 6, "belongs on a scenario")]
fn a_fault_in_a_scenario_is_reported_once(
    #[case] rest: &str,
    #[case] line: usize,
    #[case] expected: &str,
) {
    assert_only_problem(
        &format!("Feature: F;@id.a;Scenario: A;{rest}"),
        line,
        expected,
    );
}

#[rstest]
#[case("", 1, "no `Feature:`")]
#[case("# nothing", 1, "no `Feature:`")]
#[case("apiVersion: v1;kind: Pod", 1, "expected `Feature:`")]
#[case("Feature: F", 1, "no scenarios")]
#[case("# language: fr;Feature: F;@id.a;Scenario: A;Then a", 1, "English")]
#[case(
    "Feature: F;Given a;@id.a;Scenario: A;Then a",
    2,
    "is a step, and belongs in"
)]
#[case(
    "Feature: F;Backgrond:;Given a;@id.a;Scenario: A;Then a",
    2,
    "did you mean `Background:`?"
)]
#[case(
    "Feature: F;Background:;@id.a;Scenario: A;Then a",
    2,
    "the background has no steps"
)]
#[case(
    "Feature: F;Background:;Given unknown;@id.a;Scenario: A;Then a;@id.b;Scenario: B;Then a",
    3,
    "unknown step"
)]
#[case(
    "Feature: F;Background:;Then b;@id.a;Scenario: A;And a",
    5,
    "no `Then`"
)]
#[case(
    "@id.f;Feature: F;@id.a;Scenario: A;Then a",
    2,
    "belongs on a scenario"
)]
#[case(
    "@kubernetes.max.1.29;Feature: F;@id.a @kubernetes.min.1.30;Scenario: A;Then a",
    4,
    "no Kubernetes version is"
)]
fn a_fault_in_a_feature_is_reported_once(
    #[case] text: &str,
    #[case] line: usize,
    #[case] expected: &str,
) {
    assert_only_problem(text, line, expected);
}

#[rstest]
#[case("@platfrom", "did you mean @platform?")]
#[case("@Slow", "did you mean @slow?")]
#[case("@need.multikueue", "did you mean @needs.CAPABILITY?")]
#[case("@needs-multikueue", "did you mean @needs.CAPABILITY?")]
#[case("@requires.multikueue", "did you mean @needs.CAPABILITY?")]
#[case("@needs.multiqueue", "did you mean `multikueue`?")]
#[case("@kubernets.min.1.27", "did you mean @kubernetes.min.1.27")]
#[case("@k8s.min.1.27", "did you mean @kubernetes.min.1.27")]
#[case("@kubernetes.1.27", "did you mean @kubernetes.min.1.27")]
#[case("@kubernetes.min.1.27.3", "is not a Kubernetes version such as 1.30")]
#[case("@ID.x", "did you mean @id.NAME?")]
#[case("@allow.skipped", "no such tag")]
#[case("@core, @other", "separated by spaces")]
#[case("@core other", "`other` is not a tag")]
fn a_near_miss_of_a_reserved_tag_is_refused(#[case] tags: &str, #[case] expected: &str) {
    assert_only_problem(
        &format!("{tags};Feature: F;@id.a;Scenario: A;Then a"),
        1,
        expected,
    );
}

#[test]
fn an_id_cannot_leave_the_evidence_folder() {
    assert_only_problem(
        "Feature: F;@id.../a;Scenario: A;Then a",
        2,
        "an id is up to",
    );
}

fn assert_only_problem(text: &str, line: usize, expected: &str) {
    let problems = problems(&text.replace(';', "\n"));
    assert!(
        matches!(&problems[..], [(at, message)] if *at == line && message.contains(expected)),
        "{problems:#?}"
    );
}

#[test]
fn all_problems_of_all_files_come_at_once() {
    let first = "Feature: F\n@id.a\nScenario: A\nGvien a\n| x |\n| 1 | 2 |\nThen unknown";
    let second = "Feature: G\n@id.a\nScenario: A\nGiven a";
    let errors = load(&[first, second]).unwrap_err().to_string();
    let places: Vec<_> = errors
        .lines()
        .map(|line| line.split(": ").next().unwrap())
        .collect();
    let expected = [
        "jobs/1.feature:4",
        "jobs/1.feature:6",
        "jobs/1.feature:7",
        "jobs/2.feature:3",
        "jobs/2.feature:3",
    ];
    assert_eq!(places[1..], expected, "{errors}");
}

#[test]
fn refuses_an_empty_list_of_files() {
    assert_eq!(load(&[]).unwrap_err(), LintErrors::NoFiles);
}

#[rstest]
#[case("#;".repeat(5000), 1, "over the limit")]
#[case(format!("Examples:;| x |;{}", "| 1 |;".repeat(1001)), 3, "limit of 1000 rows")]
#[case(format!("And {};Examples:;| x |;| {} |", "<x>".repeat(5000), "y".repeat(5000)), 3, "expands to more than")]
fn a_file_beyond_the_limits_is_refused(
    #[case] rest: String,
    #[case] line: usize,
    #[case] expected: &str,
) {
    assert_only_problem(
        &format!("Feature: F;@id.a;Scenario: A;Then <x>;{rest}"),
        line,
        expected,
    );
}

#[test]
fn deleting_one_character_never_drops_a_step_silently() {
    let whole = format!("{FULL}@id.last\nScenario: Last\nGiven a\nWhen b\nThen c\nAnd d");
    for (place, character) in whole.char_indices().filter(|&(_, c)| c != '\n') {
        let text = [&whole[..place], &whole[place + character.len_utf8()..]].concat();
        if let Ok(suite) = load(&[&text]) {
            let steps: Vec<_> = suite
                .scenarios
                .iter()
                .map(|scenario| scenario.steps.len())
                .collect();
            assert_eq!(steps, [3, 3, 3, 6], "{text}");
        }
    }
}

#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    selection: Selection,
}

#[rstest]
#[case(&["--tags", "@needs.multikueue and not @slow"], &["plain"])]
#[case(&["--tags", "@core or @platform"], &["plain", "size.1-5"])]
#[case(&["--tags", "@id.size"], &["size.very-big", "size.1-5"])]
#[case(&["--name", r"^size\.v"], &["size.very-big"])]
#[case(&["--name", "Plain"], &["plain"])]
#[case(&["--name", "Sized", "--tags", "@core"], &[])]
fn selects_by_tags_and_name(#[case] arguments: &[&str], #[case] expected: &[&str]) {
    let selection = Arguments::try_parse_from(["run"].iter().chain(arguments))
        .unwrap()
        .selection;
    let scenarios = load(&[FULL]).unwrap().scenarios;
    let ids: Vec<_> = scenarios
        .iter()
        .filter(|scenario| selection.matches(scenario))
        .map(|scenario| &scenario.id)
        .collect();
    assert_eq!(ids, expected);
}

#[rstest]
fn a_malformed_selection_is_refused(
    #[values("--tags=core", "--tags=@a @b", "--tags=", "--name=(")] argument: &str,
) {
    let error = Arguments::try_parse_from(["run", argument]).err().unwrap();
    assert_eq!(error.kind(), clap::error::ErrorKind::ValueValidation);
}
