//! Exact Kubernetes quantities, counted in billionths.

use std::{fmt, str::FromStr};

use serde_json::Value;

const UNIT: i128 = 1_000_000_000;

/// A resource quantity. Its arithmetic saturates and never overflows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity(i128);

/// The text is not a quantity.
#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a quantity such as 2, 500m or 4Gi")]
pub struct NotAQuantity(String);

impl Quantity {
    /// The quantity 0.
    pub const ZERO: Self = Self(0);
    /// The quantity 1.
    pub const ONE: Self = Self(UNIT);

    /// More than any quota.
    pub(crate) const MAX: Self = Self(i128::MAX);

    /// Reads a quantity field, which the API gives as a string or as a number.
    pub fn of(value: &Value) -> Option<Self> {
        match value {
            Value::String(text) => text.parse().ok(),
            Value::Number(number) => number.to_string().parse().ok(),
            _ => None,
        }
    }

    /// The sum of both.
    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    /// How far this is above `other`, or zero.
    pub fn above(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0).max(0))
    }

    /// The product of both. It is exact to a billionth if `other` is a whole number of thousandths.
    pub(crate) fn times(self, other: Self) -> Self {
        const MILLI: i128 = UNIT / 1000;
        Self(self.0.saturating_mul(other.0 / MILLI) / 1000)
    }

    /// Rounded up as quota is counted: cpu to thousandths, and any other resource to whole units.
    pub fn rounded_up(self, resource: &str) -> Self {
        let step = if resource == "cpu" { UNIT / 1000 } else { UNIT };
        Self(self.0.saturating_add(step - 1).div_euclid(step) * step)
    }

    /// Rounded down to what a container can ask for.
    pub fn rounded_down(self, resource: &str) -> Self {
        let page = resource
            .strip_prefix("hugepages-")
            .and_then(|size| size.parse::<Self>().ok());
        let step = page.map_or(if resource == "cpu" { UNIT / 1000 } else { UNIT }, |page| {
            page.0.max(1)
        });
        Self(self.0.div_euclid(step) * step)
    }

    /// This as an approximate fraction of `whole`, limited to the range from 0 to 1.
    pub fn fraction_of(self, whole: Self) -> f64 {
        (self.0 as f64 / whole.0.max(1) as f64).clamp(0.0, 1.0)
    }

    /// The share of `part` pods, where this is the total of `whole` pods.
    pub fn share(self, part: i64, whole: i64) -> Self {
        let per_pod = self.0.checked_div(whole.into()).unwrap_or(0);
        if part == whole {
            self
        } else {
            Self(per_pod.saturating_mul(part.into()))
        }
    }

    /// How many times another fits into it.
    pub(crate) fn holds(self, part: Self) -> i64 {
        const PLENTY: i128 = 1 << 32;
        self.0
            .checked_div(part.0)
            .unwrap_or(PLENTY)
            .clamp(0, PLENTY) as i64
    }
}

impl FromStr for Quantity {
    type Err = NotAQuantity;

    fn from_str(text: &str) -> Result<Self, NotAQuantity> {
        billionths(text)
            .map(Self)
            .ok_or_else(|| NotAQuantity(text.to_owned()))
    }
}

fn billionths(text: &str) -> Option<i128> {
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    let end = unsigned
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(unsigned.len());
    let (number, suffix) = unsigned.split_at(end);
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
    let (twos, tens) = multiplier(suffix)?;
    let scaled = digits.checked_mul(1 << twos)?;
    let exponent = tens
        .checked_add(9)?
        .checked_sub(i32::try_from(fraction.len()).ok()?)?;
    let power = 10u128.checked_pow(exponent.unsigned_abs())?;
    let magnitude = if exponent < 0 {
        scaled.div_ceil(power)
    } else {
        scaled.checked_mul(power)?
    };
    Some(sign * i128::try_from(magnitude).ok()?)
}

/// A suffix as a power of two and a power of ten.
fn multiplier(suffix: &str) -> Option<(usize, i32)> {
    if let Some(rank) = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]
        .iter()
        .position(|s| *s == suffix)
    {
        return Some((10 * (rank + 1), 0));
    }
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
    match decimal
        .iter()
        .zip((-9..).step_by(3))
        .find(|(s, _)| **s == suffix)
    {
        Some((_, tens)) => Some((0, tens)),
        None => Some((0, suffix.strip_prefix(['e', 'E'])?.parse().ok()?)),
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            n if n % UNIT == 0 => write!(f, "{}", n / UNIT),
            n if n % 1_000_000 == 0 => write!(f, "{}m", n / 1_000_000),
            n => write!(f, "{n}n"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use rstest::rstest;

    #[rstest]
    #[case("1", "1")]
    #[case("1000m", "1")]
    #[case("1e3", "1000")]
    #[case("1E", "1000000000000000000")]
    #[case("0.5", "500m")]
    #[case(".25", "250m")]
    #[case("1.5Gi", "1610612736")]
    #[case("-2k", "-2000")]
    #[case("0.1n", "1n")]
    fn reads_every_notation(#[case] text: &str, #[case] plain: &str) {
        assert_eq!(text.parse::<Quantity>().unwrap().to_string(), plain);
    }

    #[rstest]
    fn refuses_malformed_quantities(
        #[values("", "Ki", "1.2.3", "1 cpu", "1K", "1e", "--1", "1e99")] text: &str,
    ) {
        assert!(text.parse::<Quantity>().is_err());
    }

    proptest! {
        #[test]
        fn reads_back_what_it_prints(billionths in any::<i64>()) {
            let quantity = Quantity(billionths.into());
            prop_assert_eq!(quantity.to_string().parse::<Quantity>().unwrap(), quantity);
        }
    }
}
