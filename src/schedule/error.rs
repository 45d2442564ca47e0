//! The error for text that cannot be read.

use std::fmt;

/// Why a schedule, zone, calendar or misfire policy was refused.
///
/// The message is one line that names the part at fault, its value and what is allowed.
///
/// ```
/// let error = "0 25 * * *".parse::<quartzite::Schedule>().unwrap_err();
/// assert_eq!(error.to_string(), "hour 25 is out of range 0-23");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ScheduleError {
    message: String,
}

impl ScheduleError {
    pub(super) fn new(message: String) -> Self {
        Self { message }
    }
}

pub(super) type Result<T, E = ScheduleError> = std::result::Result<T, E>;

/// A [`ScheduleError`] from a format string.
macro_rules! refusal {
    ($($message:tt)*) => {
        $crate::schedule::ScheduleError::new(format!($($message)*))
    };
}
pub(super) use refusal;

/// Shows input in a message: short, on one line, and with invisible characters spelt out.
pub(super) struct Quoted<'a>(pub &'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut characters = self.0.chars();
        f.write_str("`")?;
        for character in characters.by_ref().take(60) {
            match character {
                '"' | '\'' | '\\' => write!(f, "{character}")?,
                _ => write!(f, "{}", character.escape_debug())?,
            }
        }
        f.write_str(characters.next().map_or("`", |_| "...`"))
    }
}
