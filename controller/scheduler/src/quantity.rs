//! Exact resource quantities.

use std::{borrow::Cow, cmp::Ordering, collections::BTreeMap, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer, Serialize, Serializer,
    de::{self, Visitor},
};

pub type ResourceList = BTreeMap<String, Quantity>;

const NANOS_PER_UNIT: i128 = 1_000_000_000;
const NANOS_PER_MILLI: i128 = 1_000_000;
const MAX_NANOS: i128 = i64::MAX as i128 * NANOS_PER_UNIT;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

/// A Kubernetes quantity, compared by value. As in Kubernetes, finer fractions than 10^-9 are
/// rounded away from zero and the magnitude is capped at 2^63 - 1.
#[derive(Clone, Copy, Default)]
pub struct Quantity {
    nanos: i128,
    binary: bool,
}

#[derive(Debug, thiserror::Error, PartialEq)]
#[error("{0:?} is not a quantity")]
pub struct InvalidQuantity(String);

impl Quantity {
    pub const ZERO: Self = Self {
        nanos: 0,
        binary: false,
    };
    pub const ONE: Self = Self {
        nanos: NANOS_PER_UNIT,
        binary: false,
    };

    fn new(nanos: i128, binary: bool) -> Self {
        Self {
            nanos: nanos.clamp(-MAX_NANOS, MAX_NANOS),
            binary,
        }
    }

    /// The inverse of [`Self::amount`].
    pub fn from_amount(resource: &str, amount: i128) -> Self {
        let bytes = matches!(resource, "memory" | "ephemeral-storage")
            || resource.starts_with("hugepages-");
        Self::new(amount.saturating_mul(nanos_per_step(resource)), bytes)
    }

    /// The quantity as quota counts it: millicores for CPU and whole units otherwise, rounded up.
    pub fn amount(self, resource: &str) -> i128 {
        -(-self.nanos).div_euclid(nanos_per_step(resource))
    }

    pub fn nanos(self) -> i128 {
        self.nanos
    }

    /// A whole amount is divided before it is converted, so that a large one is rounded only once.
    pub fn in_units(self) -> f64 {
        let (nanos, unit) = (self.nanos(), Self::ONE.nanos());
        match nanos % unit {
            0 => (nanos / unit) as f64,
            _ => nanos as f64 / unit as f64,
        }
    }

    pub fn is_negative(self) -> bool {
        self.nanos < 0
    }

    pub fn plus(self, other: Self) -> Self {
        Self::new(self.nanos + other.nanos, self.binary || other.binary)
    }

    pub fn times(self, other: Self) -> Self {
        let (units, fraction) = (other.nanos / NANOS_PER_UNIT, other.nanos % NANOS_PER_UNIT);
        let of_fraction = -(-self.nanos * fraction).div_euclid(NANOS_PER_UNIT);
        Self::new(
            self.nanos.saturating_mul(units).saturating_add(of_fraction),
            self.binary,
        )
    }
}

fn nanos_per_step(resource: &str) -> i128 {
    if resource == "cpu" {
        NANOS_PER_MILLI
    } else {
        NANOS_PER_UNIT
    }
}

/// The powers of ten and of 1024 that a suffix stands for.
fn scale_of(suffix: &str) -> Option<(i64, usize)> {
    if let Some(index) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((3 * index as i64 - 9, 0));
    }
    if let Some(index) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Some((0, index));
    }
    Some((
        suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
        0,
    ))
}

/// Multiplies decimal digits, least significant first, by 1024.
fn multiply_by_1024(digits: &mut Vec<u32>) {
    let mut carry = 0;
    for digit in digits.iter_mut() {
        carry += *digit * 1024;
        *digit = carry % 10;
        carry /= 10;
    }
    while carry > 0 {
        digits.push(carry % 10);
        carry /= 10;
    }
}

impl FromStr for Quantity {
    type Err = InvalidQuantity;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let invalid = || InvalidQuantity(text.to_owned());
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let end = unsigned
            .find(|c: char| !c.is_ascii_digit() && c != '.')
            .unwrap_or(unsigned.len());
        let (number, suffix) = unsigned.split_at(end);
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let (exponent, binary_steps) = scale_of(suffix).ok_or_else(invalid)?;
        let digits = whole
            .chars()
            .chain(fraction.chars())
            .rev()
            .map(|c| c.to_digit(10));
        let mut digits = digits
            .collect::<Option<Vec<_>>>()
            .filter(|all| !all.is_empty())
            .ok_or_else(invalid)?;
        (0..binary_steps).for_each(|_| multiply_by_1024(&mut digits));

        let shift = exponent + 9 - fraction.len() as i64;
        let (dropped, kept) =
            digits.split_at(usize::try_from(-shift).unwrap_or(0).min(digits.len()));
        let magnitude = kept
            .iter()
            .rev()
            .fold(0_i128, |value, &digit| {
                value.saturating_mul(10).saturating_add(digit.into())
            })
            .saturating_mul(10_i128.saturating_pow(shift.clamp(0, 40) as u32))
            .saturating_add(dropped.iter().any(|&digit| digit != 0).into());
        let nanos = if text.starts_with('-') {
            -magnitude
        } else {
            magnitude
        };
        Ok(Self::new(nanos, binary_steps > 0))
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.nanos == 0 {
            return f.write_str("0");
        }
        let (mut value, base, suffixes) =
            if self.binary && self.nanos % (1024 * NANOS_PER_UNIT) == 0 {
                (
                    self.nanos / NANOS_PER_UNIT,
                    1024,
                    BINARY_SUFFIXES.as_slice(),
                )
            } else {
                (self.nanos, 1000, DECIMAL_SUFFIXES.as_slice())
            };
        let mut step = 0;
        while value % base == 0 && step + 1 < suffixes.len() {
            value /= base;
            step += 1;
        }
        write!(f, "{value}{}", suffixes[step])
    }
}

impl fmt::Debug for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl PartialEq for Quantity {
    fn eq(&self, other: &Self) -> bool {
        self.nanos == other.nanos
    }
}

impl Eq for Quantity {}

impl PartialOrd for Quantity {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Quantity {
    fn cmp(&self, other: &Self) -> Ordering {
        self.nanos.cmp(&other.nanos)
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TextOrNumber)
    }
}

struct TextOrNumber;

impl Visitor<'_> for TextOrNumber {
    type Value = Quantity;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a quantity")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Quantity, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Quantity, E> {
        self.visit_str(&number.to_string())
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "pattern": r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,9})?$",
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1000m", "1")]
    #[case("1.5", "1500m")]
    #[case("1.5Gi", "1536Mi")]
    #[case(".5Ki", "512")]
    #[case("+12e6", "12M")]
    #[case("1E", "1E")]
    #[case("1E3", "1k")]
    #[case("-0.1n", "-1n")]
    #[case("1e-2000000000", "1n")]
    #[case("0e2000000000", "0")]
    #[case("1e2000000000", "9223372036854775807")]
    #[case("8Ei", "9223372036854775807")]
    #[case(
        "1.00000000000000000000000000000000000000000000001Ki",
        "1024000000001n"
    )]
    fn prints_in_canonical_form(#[case] text: &str, #[case] canonical: &str) {
        assert_eq!(text.parse::<Quantity>().unwrap().to_string(), canonical);
    }

    #[rstest]
    fn refuses_malformed_text(
        #[values("", "Ki", ".", "1.2.3", "1 Gi", "1K", "--1", "1e", "1e1.5")] text: &str,
    ) {
        assert_eq!(text.parse::<Quantity>(), Err(InvalidQuantity(text.into())));
    }

    #[rstest]
    #[case("cpu", "1500u", 2)]
    #[case("cpu", "2", 2000)]
    #[case("memory", "1001m", 2)]
    #[case("memory", "1Ki", 1024)]
    fn amounts_round_up(#[case] resource: &str, #[case] text: &str, #[case] amount: i128) {
        assert_eq!(text.parse::<Quantity>().unwrap().amount(resource), amount);
    }

    #[rstest]
    #[case("5Gi", "2", "10Gi")]
    #[case("1500m", "1500m", "2250m")]
    #[case("7Ei", "7Ei", "9223372036854775807")]
    fn multiplies_exactly(
        #[case] left: Quantity,
        #[case] right: Quantity,
        #[case] product: Quantity,
    ) {
        assert_eq!(left.times(right), product);
    }

    proptest! {
        #[test]
        fn printing_loses_nothing(mantissa: i32, shift in 0..60_u32, binary: bool) {
            let quantity = Quantity::new((i128::from(mantissa) << shift) * 1_953_125, binary);
            prop_assert_eq!(quantity.to_string().parse(), Ok(quantity));
        }

        #[test]
        fn amounts_survive_a_round_trip(amount in 0..=i128::from(i64::MAX), resource in "cpu|memory|pods") {
            prop_assert_eq!(Quantity::from_amount(&resource, amount).amount(&resource), amount);
        }

        #[test]
        fn whatever_the_schema_admits_parses(text in r"[+-]?([0-9]{1,50}\.?[0-9]{0,50}|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,9})?") {
            prop_assert!(text.parse::<Quantity>().is_ok());
        }
    }
}
