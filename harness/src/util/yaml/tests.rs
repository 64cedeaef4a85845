//! Tests of what the YAML layer accepts, and of its error messages.

use proptest::prelude::*;
use rstest::rstest;
use serde::Deserialize;
use serde_json::json;

use super::*;

#[rstest]
#[case::empty("", json!([]))]
#[case::empty_documents("---\n# none\n---\na: 1\n---\n---\nb: 2\n---\n", json!([{"a": 1}, {"b": 2}]))]
#[case::list("kind: List\nitems: [{a: 1}, {kind: List, items: [{b: 2}]}]", json!([{"a": 1}, {"b": 2}]))]
#[case::chained_merges(
    "a: &a {x: 1, y: 1}\nb: &b {y: 2, <<: *a}\nc: {<<: [*b, {x: 9, z: 3}]}",
    json!([{"a": {"x": 1, "y": 1}, "b": {"x": 1, "y": 2}, "c": {"x": 1, "y": 2, "z": 3}}])
)]
#[case::keys_are_text("1.30: a\ntrue: b", json!([{"1.30": "a", "true": "b"}]))]
fn reads_a_stream_of_documents(#[case] text: &str, #[case] expected: Value) {
    assert_eq!(Value::from(documents(text).unwrap()), expected);
}

#[rstest]
#[case("", json!(null))]
#[case("1", json!(1))]
#[case("1e3", json!(1000))]
#[case("0.5", json!(0.5))]
#[case("[no, on, 0755, 1_000, 2024-01-01]", json!(["no", "on", "0755", "1_000", "2024-01-01"]))]
#[case("{é: 12e34567, b: [&c 1e999, *c, 1]}", json!({"é": "12e34567", "b": ["1e999", "1e999", 1]}))]
#[case("1000m", json!("1000m"))]
#[case("---\n---\n[a]\n---\n", json!(["a"]))]
fn reads_one_value(#[case] text: &str, #[case] expected: Value) {
    assert_eq!(value(text).unwrap(), expected);
}

#[rstest]
#[case::deepest(format!("{}1{}", "{a: ".repeat(100), "}".repeat(100)))]
#[case::many_documents("a: 1\n---\n".repeat(2000))]
#[case::many_comments(format!("a:\n{}- b", "# comment\n".repeat(200)))]
#[case::one_anchor_used_often(format!("- &a {{b: 1}}\n{}", "- <<: *a\n".repeat(500)))]
fn accepts_what_is_within_the_limits(#[case] text: String) {
    assert_eq!(documents(&text).err(), None);
}

fn doubling_aliases() -> String {
    let level = |n: usize| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1);
    format!("a0: &a0 x\n{}", (1..40).map(level).collect::<String>())
}

#[rstest]
#[case::tab("a:\n\tb: 1".into(), "line 2: YAML is indented with spaces")]
#[case::no_break_space("a:\u{a0}1\nb: 2".into(), "line 1: this line has a no-break space")]
#[case::markdown("```yaml\na: 1\n```".into(), "line 1: this is a Markdown fence")]
#[case::repeated_key("a: 1\nb: 1\na: 2".into(), "line 3: the key `a` is given twice")]
#[case::later_document("a: 1\n---\nb: [".into(), "line 3: unclosed bracket")]
#[case::unknown_anchor("a: *b".into(), "line 1: unknown anchor")]
#[case::bad_merge("<<: 1".into(), "`<<` merges a mapping")]
#[case::tag("a: !Ref b".into(), "tags are not supported")]
#[case::tag_prefix("%TAG ! tag:a\n---\na: 1".into(), "line 1: `!` tags are not supported")]
#[case::many_items("- a\n".repeat(1_000_001), "larger than the limit")]
#[case::infinity("a: .inf".into(), "must be finite")]
#[case::list_without_items("kind: List\nitem: []".into(), "needs a list of `items`")]
#[case::deep_brackets("[".repeat(1_000_000), "line 1: nesting is deeper")]
#[case::deep_blocks("- ".repeat(101), "line 1: nesting is deeper")]
#[case::own_alias("&a [*a]".into(), "nesting is deeper")]
#[case::doubling_aliases(doubling_aliases(), "aliases expand")]
#[case::wide_aliases(format!("- &a {}\n{}", "x".repeat(10_000), "- *a\n".repeat(200)), "aliases expand")]
fn refuses_with_the_cause(#[case] text: String, #[case] expected: &str) {
    let error = documents(&text).unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    version: String,
    weight: f64,
}

#[rstest]
#[case::plain("- {version: 1.30, weight: 1.50}")]
#[case::among_empty_documents("---\n---\n- {version: 1.30, weight: 1.50}\n---\n")]
#[case::merged("- <<: {version: 1.30, weight: 7}\n  weight: 1.50")]
fn a_typed_field_gets_a_number_as_written(#[case] text: &str) {
    let expected = Entry {
        version: "1.30".into(),
        weight: 1.5,
    };
    assert_eq!(typed::<Vec<Entry>>(text).unwrap(), [expected]);
}

#[rstest]
#[case(
    "weight: 1\nverison: a",
    "line 2: unknown key `verison`; did you mean `version`?"
)]
#[case(
    "<<: {weight: 1}\nverison: a",
    "line 2: unknown key `verison`; did you mean `version`?"
)]
#[case(
    "colour: red",
    "line 1: unknown key `colour`; expected one of `version`, `weight`"
)]
#[case(
    "version: a\nweight: heavy",
    "line 2: weight: expected a value of type floating point"
)]
#[case("# nothing\n", "the document is empty")]
#[case(
    "weight: 1\n---\nweight: 2",
    "expected one YAML document, found several"
)]
fn a_typed_error_says_where_and_what(#[case] text: &str, #[case] expected: &str) {
    assert_eq!(typed::<Entry>(text).unwrap_err().to_string(), expected);
}

proptest! {
    #[test]
    fn written_text_reads_back_unchanged(text in "[ -~é\n]{0,20}") {
        let original = json!({"key": text});
        prop_assert_eq!(value(&to_string(&original).unwrap()).unwrap(), original);
    }
}
