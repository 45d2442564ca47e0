//! Statements on calendars.

use super::connection::tx::SqliteTx;
use crate::Result;
use crate::rusqlite::{params, params_from_iter};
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

    fn put_calendar(&mut self, name: &str, rules: &[String], now: i64) -> Result<usize> {
        self.write("DELETE FROM quartzite_calendars WHERE calendar_name = ?", [name])?;
        let sql = "INSERT INTO quartzite_calendars (calendar_name, excludes) VALUES (?, ?)";
        self.write_each(sql, rules, |statement, rule| statement.execute([name, rule]))?;
        self.write(
            "UPDATE quartzite_triggers SET edit = CASE WHEN edit IN ('rearm', 'new') THEN edit ELSE 'replan' END, edit_time = CASE WHEN edit <> 'check' THEN edit_time ELSE ?2 END
             WHERE calendar_name = ?1 AND NOT retired",
            params![name, now],
        )
    }
}
