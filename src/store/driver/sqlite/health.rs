//! Counts the whole store.

use super::connection::tx::SqliteTx;
use super::indexes::may_come_due;
use crate::Result;
use crate::model::ProblemKind;
use crate::store::driver::health::{
    Census, CensusTimes, Counting, Demand, PROGRESS_TIMES, STATES, TOTALS, demands, state_count,
    totals,
};

impl Counting for SqliteTx<'_> {
    fn census(&mut self, times: CensusTimes) -> Result<Census> {
        // SQLite numbers `$1` and the like in the order in which they first appear.
        let params = [times.now, times.overdue_before, times.future_after, times.farthest];
        Ok(Census::new(
            self.rows(STATES, [], state_count)?,
            self.rows(TOTALS, (times.overdue_before, ProblemKind::NO_ROOM_REASON), totals)?
                .pop()
                .unwrap_or_default(),
            self.rows(&demands(may_come_due!()), params, Demand::read)?,
        ))
    }

    /// The time is kept on the instance's lock file where there is one, so that an idle scheduler
    /// does not write to the database. The cell then says only that there is a time to be read.
    fn note_progress(&mut self, instance: &str, time: i64) -> Result<()> {
        let sql = "SELECT 1 FROM quartzite_instances WHERE instance = ? AND progress_time IS NULL";
        if !self.liveness.stamp(instance, time)? || self.exists(sql, [instance])? {
            let sql = "UPDATE quartzite_instances SET progress_time = ? WHERE instance = ?";
            self.write(sql, (time, instance))?;
        }
        Ok(())
    }

    fn progress_times(&mut self) -> Result<Vec<(String, i64)>> {
        self.rows(PROGRESS_TIMES, [], |mut cells| {
            let instance = cells.string();
            let time = self.liveness.stamp_of(&instance).unwrap_or(cells.int());
            (instance, time)
        })
    }
}
