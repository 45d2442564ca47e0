//! Rows of calendars.

use crate::Result;

/// Statements on calendars.
pub(crate) trait Calendars {
    /// The name and rule of each row of one calendar, or of all.
    fn calendar_rules(&mut self, name: Option<&str>) -> Result<Vec<(String, String)>>;

    /// Replaces a calendar's rows, and marks its triggers for a new plan from `now`. Returns how
    /// many it marked.
    fn put_calendar(&mut self, name: &str, rules: &[String], now: i64) -> Result<usize>;
}
