//! Writes `junit.xml`, with a test suite for each Kubernetes version and a test case for each
//! scenario.

use std::{io, path::Path, time::Duration};

use junit_report::{OffsetDateTime, TestCase, TestResult, TestSuite};
use quick_xml::events::{BytesStart, Event};

use super::{Report, ScenarioResult, Status};
use crate::{
    outcome::{FailedAt, Outcome},
    text::{one_line, printable},
};

/// The longest `message` attribute, in characters. The element's text has the full message.
const MAX_MESSAGE: usize = 300;

type Properties = Vec<(String, String)>;

impl Report {
    pub(super) fn to_junit(&self) -> io::Result<Vec<u8>> {
        let (mut suites, mut properties) = (Vec::new(), Vec::new());
        let profiles = self.profiles();
        for suite in self.suites() {
            let cases = suite.scenarios.iter().map(test_case).collect();
            suites.push(self.test_suite(&suite.name(), cases));
            let standings = (profiles.iter())
                .filter(|result| !suite.platform && result.kubernetes == suite.kubernetes)
                .flat_map(|it| {
                    let ids = Vec::from_iter(it.deviations.iter().map(|it| it.scenario.as_str()));
                    let deviations = (format!("deviations from {}", it.profile), ids.join(", "));
                    let standing = (
                        format!("standing of {}", it.profile),
                        it.standing.to_string(),
                    );
                    [standing]
                        .into_iter()
                        .chain((!ids.is_empty()).then_some(deviations))
                });
            properties.push(self.properties().into_iter().chain(standings).collect());
        }
        let cases = self.run_cases();
        if !cases.is_empty() {
            suites.push(self.test_suite("Run", cases));
            properties.push(self.properties());
        }
        let mut junit = junit_report::Report::new();
        junit.add_testsuites(suites);
        let mut draft = Vec::new();
        junit.write_xml(&mut draft).map_err(io::Error::other)?;
        self.complete(&draft, junit.testsuites(), properties)
    }

    /// Returns extra test cases for an incomplete run and for an unmet `--require`. Without them,
    /// the JUnit file alone would look like a pass.
    fn run_cases(&self) -> Vec<TestCase> {
        let case = |name: &str, result| {
            let mut case = TestCase::success(name, junit_report::Duration::ZERO);
            case.set_classname("harness.run");
            case.result = result;
            case
        };
        let body = |text: &str| Some(character_data(&printable(text)));
        let incomplete = self.why_no_verdict().map(|cause| {
            let result = TestResult::Error {
                type_: "no verdict".into(),
                message: short(&cause),
                cause: body(&cause),
            };
            case("the run reaches a verdict", result)
        });
        let unmet = self.unmet_requirement().map(|why| {
            let result = TestResult::Failure {
                type_: "standing".into(),
                message: short(&why),
                cause: body(&why),
            };
            case("every selected profile is conformant", result)
        });
        incomplete.into_iter().chain(unmet).collect()
    }

    fn test_suite(&self, name: &str, cases: Vec<TestCase>) -> TestSuite {
        let mut suite = TestSuite::new(&one_line(name));
        if let Ok(started) = OffsetDateTime::from_unix_timestamp(self.started.as_second()) {
            suite.set_timestamp(started);
        }
        suite.add_testcases(cases);
        suite
    }

    /// Adds what junit-report leaves out (totals, skip counts, properties) and rounds its times as the schema demands.
    fn complete(
        &self,
        draft: &[u8],
        suites: &[TestSuite],
        properties: Vec<Properties>,
    ) -> io::Result<Vec<u8>> {
        let mut reader = quick_xml::Reader::from_reader(draft);
        let mut writer = quick_xml::Writer::new_with_indent(Vec::new(), b' ', 2);
        let total =
            |count: fn(&TestSuite) -> usize| suites.iter().map(count).sum::<usize>().to_string();
        let mut skipped = suites.iter().map(|suite| suite.skipped().to_string());
        let mut properties = properties.into_iter();
        loop {
            match reader.read_event().map_err(io::Error::other)? {
                Event::Eof => break,
                Event::Start(mut root) if root.name().as_ref() == b"testsuites" => {
                    root.extend_attributes([
                        ("name", "kueue-conformance"),
                        ("tests", &total(TestSuite::tests)),
                        ("failures", &total(TestSuite::failures)),
                        ("errors", &total(TestSuite::errors)),
                        ("time", &format!("{:.3}", self.duration.as_secs_f64())),
                    ]);
                    writer.write_event(Event::Start(root))?;
                }
                Event::Start(suite) if suite.name().as_ref() == b"testsuite" => {
                    let mut suite = with_rounded_time(&suite)?;
                    suite.push_attribute(("skipped", skipped.next().unwrap_or_default().as_str()));
                    writer.write_event(Event::Start(suite))?;
                    write_properties(&mut writer, &properties.next().unwrap_or_default())?;
                }
                Event::Start(element) => {
                    writer.write_event(Event::Start(with_rounded_time(&element)?))?
                }
                Event::Empty(element) => {
                    writer.write_event(Event::Empty(with_rounded_time(&element)?))?
                }
                other => writer.write_event(other)?,
            }
        }
        let mut xml = writer.into_inner();
        xml.push(b'\n');
        Ok(xml)
    }

    /// Returns the properties that every test suite has.
    fn properties(&self) -> Properties {
        let properties = [
            ("target", self.run.target.clone()),
            (
                "target version",
                self.run.target_version.clone().unwrap_or_default(),
            ),
            ("tolerated defects", self.run.tolerated()),
            (
                "suite",
                format!("{} {}", self.run.suite.version, self.run.suite.digest),
            ),
            ("command", self.run.command.join(" ")),
        ];
        let overrides = (1..).zip(&self.run.overrides);
        let unclaimed = self.run.why_no_claim();
        (properties.into_iter())
            .chain(unclaimed.map(|why| ("standing", format!("none: {why}"))))
            .map(|(name, value)| (name.to_owned(), value))
            .chain(overrides.map(|(number, it)| (format!("override {number}"), it.to_string())))
            .collect()
    }
}

fn write_properties(
    writer: &mut quick_xml::Writer<Vec<u8>>,
    properties: &Properties,
) -> io::Result<()> {
    writer
        .create_element("properties")
        .write_inner_content(|writer| {
            properties.iter().try_for_each(|(name, value)| {
                let (name, value) = (one_line(name), one_line(value));
                let attributes = [("name", name.as_str()), ("value", value.as_str())];
                writer
                    .create_element("property")
                    .with_attributes(attributes)
                    .write_empty()
                    .map(drop)
            })
        })?;
    Ok(())
}

fn with_rounded_time(element: &BytesStart<'_>) -> io::Result<BytesStart<'static>> {
    let mut rounded = element.to_owned();
    rounded.clear_attributes();
    for attribute in element.attributes() {
        let attribute = attribute.map_err(io::Error::other)?;
        if attribute.key.as_ref() == b"time" {
            let seconds: f64 = String::from_utf8_lossy(&attribute.value)
                .parse()
                .map_err(io::Error::other)?;
            rounded.push_attribute(("time", format!("{seconds:.3}").as_str()));
        } else {
            rounded.push_attribute(attribute);
        }
    }
    Ok(rounded)
}

fn test_case(scenario: &ScenarioResult<'_>) -> TestCase {
    let case = &scenario.worst.case;
    // The name includes the version, because Jenkins and GitLab identify a case by class and name,
    // not by suite. Each part is sanitised separately, because an id that ends like the name of a
    // credential would get the text after it hidden.
    let [id, name, version] = [&case.id, &case.name, &case.kubernetes].map(|part| one_line(part));
    let mut test = TestCase::success(
        &format!("{id}: {name} [Kubernetes {version}]"),
        time(scenario.duration()),
    );
    // Jenkins splits a class name at its last dot.
    let undotted = |name: &str| one_line(name).replace('.', "_");
    test.set_classname(&format!(
        "{}.{}",
        undotted(&case.area),
        undotted(&case.feature)
    ));
    test.result = test_result(scenario);
    test
}

fn time(duration: Duration) -> junit_report::Duration {
    duration.try_into().unwrap_or_default()
}

fn test_result(scenario: &ScenarioResult<'_>) -> TestResult {
    let headline = scenario.headline();
    let message = short(&headline);
    // GitLab shows only the element's text, so the text repeats the message.
    let body = || {
        Some(character_data(&format!(
            "{headline}\n{}",
            scenario.worst.details(Path::new(""))
        )))
    };
    match &scenario.worst.outcome {
        Outcome::Passed => TestResult::Success,
        Outcome::Failed(failure) => {
            let kind = match failure.at {
                _ if scenario.status() == Status::Flaky => "flaky",
                FailedAt::Step { .. } => "step",
                FailedAt::Invariant { .. } => "invariant",
                FailedAt::Crash => "crash",
                FailedAt::UnexpectedPass => "unexpected pass",
            };
            TestResult::Failure {
                type_: kind.into(),
                message,
                cause: body(),
            }
        }
        Outcome::ExpectedFailure { .. } => TestResult::SkippedWithCause {
            type_: "expected failure".into(),
            message,
            cause: body(),
        },
        Outcome::Skipped { .. } => TestResult::SkippedWithCause {
            type_: "skipped".into(),
            message,
            cause: body(),
        },
        Outcome::NoVerdict { .. } => TestResult::Error {
            type_: "no verdict".into(),
            message,
            cause: body(),
        },
    }
}

fn short(message: &str) -> String {
    one_line(message).chars().take(MAX_MESSAGE).collect()
}

/// Escapes `]]>`, because junit-report puts a body into a CDATA section unchanged.
fn character_data(printable: &str) -> String {
    printable.replace("]]>", "]]]]><![CDATA[>")
}
