//! Clamps times and integers that the API server accepts but our types cannot represent. Otherwise
//! one such value would make its whole object unreadable.

use jiff::{SignedDuration, Timestamp, civil::DateTime, tz::Offset};
use serde_json::Value;

const TIMES: [&str; 10] = [
    "completionTime",
    "creationTimestamp",
    "deletionTimestamp",
    "lastProbeTime",
    "lastTransitionTime",
    "lastUpdate",
    "lastUpdateTime",
    "requeueAt",
    "startTime",
    "timeAdded",
];
const INT32: [&str; 20] = [
    "accumulatedPastExecutionTimeSeconds",
    "admittedWorkloads",
    "backoffBaseSeconds",
    "backoffLimitCount",
    "backoffMaxSeconds",
    "count",
    "domainCount",
    "maxPriorityThreshold",
    "maximumExecutionTimeSeconds",
    "minCount",
    "pendingWorkloads",
    "podSetSliceSize",
    "priority",
    "requeueAfterSeconds",
    "reservingWorkloads",
    "retryCount",
    "size",
    "subGroupCount",
    "universal",
    "value",
];
const INT64: [&str; 3] = ["observedGeneration", "tolerationSeconds", "weightedShare"];
/// Maps with user-chosen keys, which could be mistaken for the field names above.
const MAPS: [&str; 6] = [
    "annotations",
    "labels",
    "nodeLabels",
    "nodeSelector",
    "parameters",
    "resourceUsage",
];

pub fn clamp(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(clamp),
        Value::Object(fields) => {
            for (name, field) in fields {
                match nearest(name, field) {
                    Some(nearest) => *field = nearest,
                    None if MAPS.contains(&name.as_str()) => {}
                    None => clamp(field),
                }
            }
        }
        _ => {}
    }
}

/// The clamped value of a time or integer field. The casts from floats saturate.
fn nearest(name: &str, value: &Value) -> Option<Value> {
    if TIMES.contains(&name) {
        Some(nearest_time(value.as_str()?)?.to_string().into())
    } else if INT32.contains(&name) {
        Some((value.as_f64()? as i32).into())
    } else if INT64.contains(&name) && !value.is_i64() {
        Some((value.as_f64()? as i64).into())
    } else {
        None
    }
}

/// The format `date-time` allows the whole year 9999, any fraction and offsets up to 99:99.
fn nearest_time(text: &str) -> Option<Timestamp> {
    let (local, rest) = text.split_at_checked("0000-00-00T00:00:00".len())?;
    let local: DateTime = local.parse().ok()?;
    let offset = SignedDuration::from_mins(offset_minutes(rest).unwrap_or(0));
    let since_epoch = local.duration_since(Offset::UTC.to_datetime(Timestamp::UNIX_EPOCH));
    let second = (since_epoch - offset).as_secs();
    Timestamp::from_second(second.min(Timestamp::MAX.as_second())).ok()
}

fn offset_minutes(text: &str) -> Option<i64> {
    let (sign, digits) = text.split_at(text.rfind(['+', '-'])? + 1);
    let (hours, minutes) = digits.split_once(':')?;
    let minutes =
        i64::from(hours.parse::<u8>().ok()?) * 60 + i64::from(minutes.parse::<u8>().ok()?);
    Some(if sign.ends_with('-') {
        -minutes
    } else {
        minutes
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case("9999-12-31T23:59:59Z", "9999-12-30T22:00:00Z")]
    #[case("2020-01-01t00:00:00.123456789012z", "2020-01-01T00:00:00Z")]
    #[case("2020-01-01T00:00:00-48:60", "2020-01-03T01:00:00Z")]
    #[case("0000-01-01T00:00:00Z", "0000-01-01T00:00:00Z")]
    fn a_time_becomes_the_nearest(#[case] text: &str, #[case] nearest: &str) {
        let mut object = json!({"labels": {"startTime": text}, "list": [{"startTime": text}]});
        clamp(&mut object);
        let expected = json!({"labels": {"startTime": text}, "list": [{"startTime": nearest}]});
        assert_eq!(object, expected);
    }

    fn assert_covers(schema: &Value) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let names: &[&str] = match field["format"].as_str() {
                Some("date-time") => &TIMES,
                Some("int32") => &INT32,
                Some("int64") if name != "retryDelayMinutes" => &INT64,
                _ => &[name.as_str()],
            };
            assert!(names.contains(&name.as_str()), "{name}");
            assert_covers(field);
            assert_covers(&field["items"]);
        }
    }

    #[test]
    fn every_time_and_integer_of_the_stored_version_is_covered() {
        let manifests = crate::manifests::render().unwrap();
        for document in manifests.split("\n---\n") {
            let object = crate::yaml::parse(document.as_bytes()).unwrap();
            assert_covers(&object["spec"]["versions"][1]["schema"]["openAPIV3Schema"]);
        }
    }
}
