//! Which outcomes a search of the history asks for.

use super::Outcome;

/// How people ask for `FAILED` alone.
const FAILED_ONLY: &str = "failed_only";

/// Which outcomes [`RunQuery::outcome`](crate::RunQuery::outcome) accepts. An [`Outcome`] converts
/// into the filter for just itself.
///
/// As text, `failed` is every failure, `failed_only` is [`Outcome::Failed`], and any other outcome
/// is its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutcomeFilter {
    /// Runs that failed, timed out or were lost; see [`Outcome::is_failure`].
    Failures,
    /// Runs with this outcome.
    Only(Outcome),
}

impl OutcomeFilter {
    /// Whether it accepts this outcome.
    pub fn accepts(self, outcome: Outcome) -> bool {
        match self {
            Self::Failures => outcome.is_failure(),
            Self::Only(only) => outcome == only,
        }
    }
}

impl From<Outcome> for OutcomeFilter {
    fn from(outcome: Outcome) -> Self {
        Self::Only(outcome)
    }
}

impl std::fmt::Display for OutcomeFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Failures => f.pad("failed"),
            Self::Only(Outcome::Failed) => f.pad(FAILED_ONLY),
            Self::Only(outcome) => f.pad(&outcome.as_str().to_lowercase()),
        }
    }
}

impl std::str::FromStr for OutcomeFilter {
    type Err = crate::Error;

    fn from_str(text: &str) -> crate::Result<Self> {
        if text.trim().replace(['-', ' '], "_").eq_ignore_ascii_case(FAILED_ONLY) {
            return Ok(Self::Only(Outcome::Failed));
        }
        Ok(match text.parse()? {
            Outcome::Failed => Self::Failures,
            outcome => Self::Only(outcome),
        })
    }
}
