//! Reads and writes whole tables.

use serde_json::Value;

use super::connection::tx::PgTx;
use crate::Result;
use crate::store::driver::bulk::{Bulk, HighestIds, Table};
use crate::store::driver::cells::Cells;

impl Bulk for PgTx<'_> {
    fn count_rows(&mut self, table: &Table) -> Result<u64> {
        Ok(self
            .int(&format!("SELECT count(*) FROM {}", table.name), &[])?
            .unwrap_or(0)
            .cast_unsigned())
    }

    fn dump(&mut self, table: &Table, each: &mut dyn FnMut(Cells<'_>) -> Result<()>) -> Result<()> {
        let Table { name, columns } = table;
        self.link
            .batch(&format!("DECLARE {name} NO SCROLL CURSOR FOR SELECT {columns} FROM {name}"))?;
        loop {
            let rows = self.link.query(&format!("FETCH 500 FROM {name}"), &[])?;
            if rows.is_empty() {
                return self.link.batch(&format!("CLOSE {name}"));
            }
            rows.iter().try_for_each(|row| each(Cells::new(row)))?;
        }
    }

    fn load(&mut self, table: &Table, rows: &[Vec<Value>]) -> Result<()> {
        let Table { name, columns } = table;
        let object = |row: &Vec<Value>| {
            columns.split(',').map(str::trim).zip(row.iter().cloned()).collect::<Value>()
        };
        let sql = format!(
            "INSERT INTO {name} ({columns}) SELECT {columns} FROM json_populate_recordset(NULL::{name}, $1::TEXT::JSON)"
        );
        self.send_for(rows, &sql, &[&rows.iter().map(object).collect::<Value>().to_string()])
    }

    fn highest_ids(&mut self) -> Result<HighestIds> {
        let sql = "SELECT last_value - (NOT is_called)::INTEGER FROM quartzite_jobs_job_id_seq
                   UNION ALL SELECT last_value - (NOT is_called)::INTEGER FROM quartzite_triggers_trigger_id_seq
                   UNION ALL SELECT last_value - (NOT is_called)::INTEGER FROM quartzite_run_ids
                   UNION ALL SELECT last_value - (NOT is_called)::INTEGER FROM quartzite_pauses_pause_id_seq";
        let [job, trigger, run, pause] =
            self.rows(sql, &[], |mut cells| cells.int())?.try_into().unwrap_or_default();
        Ok(HighestIds { job, trigger, run, pause })
    }

    fn raise_ids(&mut self, ids: HighestIds) -> Result<()> {
        let own = self.highest_ids()?;
        let sql = "SELECT setval('quartzite_jobs_job_id_seq', $1::BIGINT + 1, false),
                          setval('quartzite_triggers_trigger_id_seq', $2::BIGINT + 1, false),
                          setval('quartzite_run_ids', $3::BIGINT + 1, false),
                          setval('quartzite_pauses_pause_id_seq', $4::BIGINT + 1, false),
                          setval('quartzite_change_log_change_id_seq', (SELECT coalesce(max(change_id), 0) + 1 FROM quartzite_change_log), false)";
        self.write(
            sql,
            &[
                &ids.job.max(own.job),
                &ids.trigger.max(own.trigger),
                &ids.run.max(own.run),
                &ids.pause.max(own.pause),
            ],
        )
        .map(drop)
    }
}
