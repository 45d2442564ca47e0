//! Statements on calendars.

use super::connection::tx::PgTx;
use crate::Result;
use crate::store::driver::calendars::Calendars;
use crate::store::driver::cells::Cells;

impl Calendars for PgTx<'_> {
    fn calendar_rules(&mut self, name: Option<&str>) -> Result<Vec<(String, String)>> {
        let read = |mut cells: Cells<'_>| (cells.string(), cells.string());
        match name {
            Some(name) => self.rows("SELECT calendar_name, excludes FROM quartzite_calendars WHERE calendar_name = $1 ORDER BY ctid", &[&name], read),
            None => self.rows("SELECT calendar_name, excludes FROM quartzite_calendars ORDER BY ctid", &[], read),
        }
    }

    fn put_calendar(&mut self, name: &str, rules: &[String], now: i64) -> Result<usize> {
        self.notifies = true;
        // Or two instances that declare it together would each add their rows to the other's.
        self.int("SELECT pg_advisory_xact_lock(quartzite_lock_key('', $1))", &[&name])?;
        self.write("DELETE FROM quartzite_calendars WHERE calendar_name = $1", &[&name])?;
        self.write(
            "INSERT INTO quartzite_calendars (calendar_name, excludes) SELECT $1, unnest($2::TEXT[])",
            &[&name, &rules],
        )?;
        self.write("SELECT quartzite_calendar_changed($1, $2)", &[&name, &now])
    }
}
