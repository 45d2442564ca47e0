//! Statements on calendars.

use super::connection::tx::SqliteTx;
use crate::Result;
use crate::rusqlite::params_from_iter;
use crate::store::driver::calendars::Calendars;

impl Calendars for SqliteTx<'_> {
    fn calendar_rules(&mut self, name: Option<&str>) -> Result<Vec<(String, String)>> {
        let sql = match name {
            Some(_) => {
                "SELECT calendar_name, excludes FROM quartzite_calendars WHERE calendar_name = ? ORDER BY rowid"
            }
            None => "SELECT calendar_name, excludes FROM quartzite_calendars ORDER BY rowid",
        };
        self.rows(sql, params_from_iter(name), |mut cells| (cells.string(), cells.string()))
    }

    fn calendar_version(&mut self, name: &str) -> Result<Option<i64>> {
        self.int("SELECT version FROM quartzite_calendar_versions WHERE calendar_name = ?", [name])
    }

    fn put_calendar(&mut self, name: &str, rules: &[String], version: i64) -> Result<()> {
        self.write("DELETE FROM quartzite_calendars WHERE calendar_name = ?", [name])?;
        let sql = "INSERT INTO quartzite_calendars (calendar_name, excludes) VALUES (?, ?)";
        self.write_each(sql, rules, |statement, rule| statement.execute([name, rule]))?;
        let sql = "INSERT OR REPLACE INTO quartzite_calendar_versions (calendar_name, version) VALUES (?, ?)";
        self.write(sql, (name, version)).map(drop)
    }
}
