//! Rows of calendars.

use crate::Result;

/// Statements on calendars.
pub(crate) trait Calendars {
    /// The name and rule of each row of one calendar, or of all.
    fn calendar_rules(&mut self, name: Option<&str>) -> Result<Vec<(String, String)>>;

    /// A number that every edit of a calendar replaces, if it has had one.
    fn calendar_version(&mut self, name: &str) -> Result<Option<i64>>;

    /// Makes others who would edit this calendar, or add a trigger that uses it, wait until the commit.
    fn lock_calendar(&mut self, _name: &str) -> Result<()> {
        Ok(())
    }

    /// Replaces a calendar's rows and its version.
    fn put_calendar(&mut self, name: &str, rules: &[String], version: i64) -> Result<()>;
}
