//! `junit.xml`: a suite per Kubernetes version, and a case per scenario.

use std::{io, path::Path, time::Duration};

use junit_report::{OffsetDateTime, TestCase, TestResult, TestSuite};
use quick_xml::events::{BytesStart, Event};

use super::{FailedAt, Outcome, Report, ScenarioResult, Status};
use crate::text::one_line;

/// The longest `message` attribute, in characters. The element's text has the whole of it.
const MAX_MESSAGE: usize = 300;

impl Report {
    pub(super) fn to_junit(&self) -> io::Result<Vec<u8>> {
        let mut suites = Vec::new();
        for suite in self.suites() {
            let cases = suite.scenarios.iter().map(test_case).collect();
            suites.push(self.test_suite(&suite.name(), cases));
        }
        // Without this case, a reader of JUnit alone would take such a run for a pass.
        if let Some(cause) = self.why_no_verdict() {
            let mut case = TestCase::error(
                "the run reaches a verdict",
                junit_report::Duration::ZERO,
                "no verdict",
                "",
            );
            case.set_classname("harness.run");
            if let TestResult::Error {
                message,
                cause: body,
                ..
            } = &mut case.result
            {
                *message = short(&cause);
                *body = Some(character_data(&crate::text::printable(&cause)));
            }
            suites.push(self.test_suite("Run", vec![case]));
        }
        let mut junit = junit_report::Report::new();
        junit.add_testsuites(suites);
        let mut draft = Vec::new();
        junit.write_xml(&mut draft).map_err(io::Error::other)?;
        self.complete(&draft, junit.testsuites())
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
    fn complete(&self, draft: &[u8], suites: &[TestSuite]) -> io::Result<Vec<u8>> {
        let mut reader = quick_xml::Reader::from_reader(draft);
        let mut writer = quick_xml::Writer::new_with_indent(Vec::new(), b' ', 2);
        let total =
            |count: fn(&TestSuite) -> usize| suites.iter().map(count).sum::<usize>().to_string();
        let mut skipped = suites.iter().map(|suite| suite.skipped().to_string());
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
                    self.write_properties(&mut writer)?;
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

    fn write_properties(&self, writer: &mut quick_xml::Writer<Vec<u8>>) -> io::Result<()> {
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
        writer
            .create_element("properties")
            .write_inner_content(|writer| {
                properties.iter().try_for_each(|(name, value)| {
                    let attributes = [("name", *name), ("value", &one_line(value))];
                    writer
                        .create_element("property")
                        .with_attributes(attributes)
                        .write_empty()
                        .map(drop)
                })
            })?;
        Ok(())
    }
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
    let mut test = TestCase::success(
        &one_line(&format!("{}: {}", case.id, case.name)),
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
    // GitLab shows only the text, so that repeats the message.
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

/// junit-report puts a body into CDATA as it is, where `]]>` would end it.
fn character_data(printable: &str) -> String {
    printable.replace("]]>", "]]]]><![CDATA[>")
}
