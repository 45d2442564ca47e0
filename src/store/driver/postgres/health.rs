//! Counts the whole store.

use super::connection::tx::PgTx;
use crate::Result;
use crate::model::TriggerState;
use crate::store::driver::health::{Census, Counting};

impl Counting for PgTx<'_> {
    fn census(&mut self, overdue_before: i64) -> Result<Census> {
        let mut census = Census::default();
        let sql = "SELECT trigger_state, count(*), job_handler, count(*) FILTER (WHERE next_fire_time < $1), count(next_fire_time)
                   FROM quartzite_triggers GROUP BY trigger_state, job_handler";
        self.rows(sql, &[&overdue_before], |mut cells| {
            let state = cells.keyword().unwrap_or(TriggerState::Error);
            *census.triggers.entry(state).or_default() += cells.number::<u64>();
            if matches!(state, TriggerState::Waiting | TriggerState::Acquired) {
                let handler = cells.string();
                census.overdue += cells.number::<u64>();
                census.handlers.extend(cells.flag().then_some(handler));
            }
        })?;
        let sql = "SELECT count(*), handler, bool_or(wait_reason IN ('none', 'idle_instance')) FROM quartzite_pending_runs GROUP BY handler";
        self.rows(sql, &[], |mut cells| {
            census.pending_runs += cells.number::<u64>();
            let handler = cells.string();
            census.handlers.extend(cells.flag().then_some(handler));
        })?;
        census.running_runs = self
            .int("SELECT count(*) FROM quartzite_running_runs", &[])?
            .unwrap_or(0)
            .cast_unsigned();
        Ok(census)
    }
}
