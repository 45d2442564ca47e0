//! Counts the whole store.

use super::connection::tx::SqliteTx;
use super::indexes::may_come_due;
use crate::Result;
use crate::model::TriggerState;
use crate::store::driver::health::{Census, Counting};

/// Hops through an index from one handler to the next.
const HANDLERS: &str = concat!(
    "WITH RECURSIVE handlers(name) AS (
         SELECT ''
         UNION ALL SELECT (SELECT job_handler FROM quartzite_triggers WHERE job_handler > name AND",
    may_come_due!(),
    "ORDER BY job_handler LIMIT 1) FROM handlers WHERE name IS NOT NULL)
     SELECT name, (SELECT count(*) FROM quartzite_triggers WHERE job_handler = name AND next_fire_time < ?1 AND",
    may_come_due!(),
    ") FROM handlers WHERE name IS NOT NULL
     UNION ALL SELECT DISTINCT handler, 0 FROM quartzite_pending_runs WHERE wait_reason IN ('none', 'idle_instance')"
);

impl Counting for SqliteTx<'_> {
    fn census(&mut self, overdue_before: i64) -> Result<Census> {
        let sql = "SELECT trigger_state, count(*) FROM quartzite_triggers WHERE trigger_state <> 'WAITING' GROUP BY 1";
        let counts = self.rows(sql, [], |mut cells| {
            (cells.keyword().unwrap_or(TriggerState::Error), cells.number::<u64>())
        })?;
        let waiting = count(self, "SELECT count(*) FROM quartzite_triggers")?
            - counts.iter().map(|(_, count)| count).sum::<u64>();
        let handlers = self.rows(HANDLERS, [overdue_before], |mut cells| {
            (cells.string(), cells.number::<u64>())
        })?;
        Ok(Census {
            triggers: counts.into_iter().chain([(TriggerState::Waiting, waiting)]).collect(),
            overdue: handlers.iter().map(|(_, overdue)| overdue).sum(),
            pending_runs: count(self, "SELECT count(*) FROM quartzite_pending_runs")?,
            running_runs: count(self, "SELECT count(*) FROM quartzite_running_runs")?,
            handlers: handlers.into_iter().map(|(name, _)| name).collect(),
        })
    }
}

fn count(tx: &SqliteTx<'_>, sql: &str) -> Result<u64> {
    Ok(tx.int(sql, [])?.unwrap_or(0).cast_unsigned())
}
