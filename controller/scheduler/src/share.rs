//! The dominant resource share, by which fair sharing compares queues and cohorts.

use std::cmp::Ordering;

/// How much a node borrows, relative to its weight. A node that borrows with weight zero has a
/// higher share than any other.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DominantResourceShare {
    borrows_at_zero_weight: bool,
    thousandths: f64,
}

impl DominantResourceShare {
    pub fn new(borrowed_thousandths: f64, weight: f64) -> Self {
        Self {
            borrows_at_zero_weight: weight <= 0.0 && borrowed_thousandths > 0.0,
            thousandths: borrowed_thousandths / if weight > 0.0 { weight } else { 1.0 },
        }
    }

    /// The share in thousandths, or NaN for a node that borrows with weight zero.
    pub fn exact(self) -> f64 {
        if self.borrows_at_zero_weight {
            f64::NAN
        } else {
            self.thousandths
        }
    }

    pub fn rounded_up(self) -> i64 {
        if self.borrows_at_zero_weight {
            i64::MAX
        } else {
            self.thousandths.ceil() as i64
        }
    }
}

impl Eq for DominantResourceShare {}

impl Ord for DominantResourceShare {
    fn cmp(&self, other: &Self) -> Ordering {
        (self
            .borrows_at_zero_weight
            .cmp(&other.borrows_at_zero_weight))
        .then(self.thousandths.total_cmp(&other.thousandths))
    }
}

impl PartialOrd for DominantResourceShare {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
