//! Counts the whole store.

use super::connection::link::Params;
use super::connection::tx::PgTx;
use crate::Result;
use crate::model::ProblemKind;
use crate::store::driver::health::{
    Census, CensusTimes, Counting, Demand, PROGRESS_TIMES, STATES, TOTALS, demands, state_count,
    totals,
};
use crate::store::driver::portable::Portable;

impl Counting for PgTx<'_> {
    fn census(&mut self, times: CensusTimes) -> Result<Census> {
        // The indexes are far smaller than the tables, whatever stale statistics may say.
        self.link.send("SET LOCAL enable_seqscan = off", &[])?;
        self.link.send("SET LOCAL enable_bitmapscan = off", &[])?;
        let params: Params<'_> =
            &[&times.now, &times.overdue_before, &times.future_after, &times.farthest];
        Ok(Census::new(
            self.rows(STATES, &[], state_count)?,
            self.rows(TOTALS, &[&times.overdue_before, &ProblemKind::NO_ROOM_REASON], totals)?
                .pop()
                .unwrap_or_default(),
            self.rows(&demands(Self::MAY_COME_DUE), params, Demand::read)?,
        ))
    }

    fn note_progress(&mut self, instance: &str, time: i64) -> Result<()> {
        let sql = "UPDATE quartzite_instances SET progress_time = $2 WHERE instance = $1";
        self.send(sql, &[&instance, &time])
    }

    fn progress_times(&mut self) -> Result<Vec<(String, i64)>> {
        self.rows(PROGRESS_TIMES, &[], |mut cells| (cells.string(), cells.int()))
    }
}
