//! The statements of a turn's search for due work.

use super::connection::tx::SqliteTx;
use super::indexes::may_come_due;
use crate::Result;
use crate::store::driver::pending::{PendingRow, pending_row, select_pending};
use crate::store::driver::stream::{Part, Stream};
use crate::store::driver::streams::{DueWork, Wanted};
use crate::store::driver::trigger_row::{TriggerRow, select_triggers, trigger_rows};

/// The triggers of the stream `?1`, `?2`, `?3` that the instance `?4` may fire.
macro_rules! claimable {
    () => {
        concat!(
            "WHERE job_handler = ?1 AND run_queue = ?2 AND run_priority = ?3 AND",
            may_come_due!(),
            "AND (+trigger_state = 'WAITING' OR owner = ?4) "
        )
    };
}

/// The pending runs of that stream whose `is_urgent` is `?4`.
macro_rules! startable {
    () => {
        "WHERE wait_reason = 'none' AND handler = ?1 AND queue = ?2 AND priority = ?3 AND is_urgent = ?4 "
    };
}

pub(super) const DUE_TRIGGERS: &str =
    select_triggers!(claimable!(), "AND next_fire_time <= ?5 ORDER BY next_fire_time LIMIT ?6");
pub(super) const NEXT_TRIGGER: &str = concat!(
    "SELECT next_fire_time FROM quartzite_triggers ",
    claimable!(),
    "ORDER BY next_fire_time LIMIT 1"
);
pub(super) const DUE_RUNS: &str =
    select_pending!(startable!(), "AND due_time <= ?5 ORDER BY due_time, run_id LIMIT ?6");
pub(super) const NEXT_RUN: &str = concat!(
    "SELECT due_time FROM quartzite_pending_runs ",
    startable!(),
    "ORDER BY due_time LIMIT 1"
);

impl DueWork for SqliteTx<'_> {
    fn due_triggers(
        &mut self,
        instance: &str,
        wanted: &[Wanted<'_>],
        until: i64,
    ) -> Result<Vec<Vec<TriggerRow>>> {
        let mut read = trigger_rows();
        let of = |&Wanted { stream, limit, .. }: &Wanted<'_>| {
            let params =
                (&*stream.handler, &*stream.queue, stream.priority, instance, until, limit as i64);
            self.rows(DUE_TRIGGERS, params, &mut read)
        };
        wanted.iter().map(of).collect()
    }

    fn due_runs(&mut self, wanted: &[Wanted<'_>], until: i64) -> Result<Vec<Vec<PendingRow>>> {
        let of = |one @ &Wanted { stream, limit, .. }: &Wanted<'_>| {
            let params = (
                &*stream.handler,
                &*stream.queue,
                stream.priority,
                one.urgent_cell(),
                until,
                limit as i64,
            );
            self.rows(DUE_RUNS, params, pending_row)
        };
        wanted.iter().map(of).collect()
    }

    fn next_times(
        &mut self,
        instance: &str,
        wanted: &[Wanted<'_>],
        _: i64,
    ) -> Result<Vec<Option<i64>>> {
        let of = |one: &Wanted<'_>| {
            let Stream { handler, queue, priority } = one.stream;
            match one.part {
                Part::Triggers => {
                    self.int(NEXT_TRIGGER, (&**handler, &**queue, priority, instance))
                }
                _ => self.int(NEXT_RUN, (&**handler, &**queue, priority, one.urgent_cell())),
            }
        };
        wanted.iter().map(of).collect()
    }
}
