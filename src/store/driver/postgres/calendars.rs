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

    fn calendar_version(&mut self, name: &str) -> Result<Option<i64>> {
        self.int(
            "SELECT version FROM quartzite_calendar_versions WHERE calendar_name = $1",
            &[&name],
        )
    }

    fn lock_calendar(&mut self, name: &str) -> Result<()> {
        self.send("SELECT pg_advisory_xact_lock(quartzite_lock_key('', $1))", &[&name])
    }

    fn put_calendar(&mut self, name: &str, rules: &[String], version: i64) -> Result<()> {
        self.notifies = true;
        self.send("DELETE FROM quartzite_calendars WHERE calendar_name = $1", &[&name])?;
        let sql = "INSERT INTO quartzite_calendars (calendar_name, excludes) SELECT $1, unnest($2::TEXT[])";
        self.send(sql, &[&name, &rules])?;
        let sql = "INSERT INTO quartzite_calendar_versions (calendar_name, version) VALUES ($1, $2)
                   ON CONFLICT (calendar_name) DO UPDATE SET version = $2";
        self.send(sql, &[&name, &version])
    }
}
