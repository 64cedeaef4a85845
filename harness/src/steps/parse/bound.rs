//! The words `exactly`, `at least` and `at most`.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    Exactly,
    AtLeast,
    AtMost,
}

impl Bound {
    /// Without any words, a number is exact.
    pub fn of(words: &str) -> Self {
        match words {
            "at least" => Self::AtLeast,
            "at most" => Self::AtMost,
            _ => Self::Exactly,
        }
    }

    pub fn accepts<T: Ord>(self, actual: T, limit: T) -> bool {
        match self {
            Self::Exactly => actual == limit,
            Self::AtLeast => actual >= limit,
            Self::AtMost => actual <= limit,
        }
    }

    /// The words to put before a number in a message.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Exactly => "",
            Self::AtLeast => "at least ",
            Self::AtMost => "at most ",
        }
    }
}
