//! Reads and writes whole tables.

use serde_json::Value;

use super::connection::failure::failure;
use super::connection::tx::SqliteTx;
use super::runs::highest_run_id;
use crate::Result;
use crate::rusqlite::params_from_iter;
use crate::rusqlite::types::Value as Stored;
use crate::store::driver::bulk::{Bulk, HighestIds, Table};
use crate::store::driver::cells::Cells;
use crate::store::driver::notes::Notes as _;

impl Bulk for SqliteTx<'_> {
    fn count_rows(&mut self, table: &Table) -> Result<u64> {
        Ok(self
            .int(&format!("SELECT count(*) FROM {}", table.name), [])?
            .unwrap_or(0)
            .cast_unsigned())
    }

    fn dump(&mut self, table: &Table, each: &mut dyn FnMut(Cells<'_>) -> Result<()>) -> Result<()> {
        let mut statement =
            self.prepare(&format!("SELECT {} FROM {}", table.columns, table.name))?;
        let mut rows = statement.query([]).map_err(failure)?;
        while let Some(row) = rows.next().map_err(failure)? {
            each(Cells::new(row))?;
        }
        Ok(())
    }

    fn load(&mut self, table: &Table, rows: &[Vec<Value>]) -> Result<()> {
        let places = vec!["?"; table.columns.split(',').count()].join(", ");
        let sql = format!("INSERT INTO {} ({}) VALUES ({places})", table.name, table.columns);
        self.write_each(&sql, rows, |insert, row| {
            insert.execute(params_from_iter(row.iter().map(|value| match value {
                Value::String(text) => Stored::Text(text.clone()),
                other => other.as_i64().map_or(Stored::Null, Stored::Integer),
            })))
        })
    }

    fn highest_ids(&mut self) -> Result<HighestIds> {
        let sequence = |table| {
            self.int("SELECT seq FROM sqlite_sequence WHERE name = ?", [table])
                .map(Option::unwrap_or_default)
        };
        Ok(HighestIds {
            job: sequence("quartzite_jobs")?,
            trigger: sequence("quartzite_triggers")?,
            pause: sequence("quartzite_pauses")?,
            run: highest_run_id(self)?,
        })
    }

    fn raise_ids(&mut self, ids: HighestIds) -> Result<()> {
        let own = self.highest_ids()?;
        for (table, id) in [
            ("quartzite_jobs", ids.job.max(own.job)),
            ("quartzite_triggers", ids.trigger.max(own.trigger)),
            ("quartzite_pauses", ids.pause.max(own.pause)),
        ] {
            self.write("DELETE FROM sqlite_sequence WHERE name = ?", [table])?;
            self.write("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", (table, id))?;
        }
        self.put_note("highest_pruned_run", &ids.run.max(own.run).to_string())
    }
}
