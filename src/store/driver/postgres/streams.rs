//! The statements of a turn's search for due work.

use super::connection::link::Params;
use super::connection::tx::{PgTx, arrays};
use crate::Result;
use crate::store::driver::cells::Cells;
use crate::store::driver::pending::{PendingRow, pending_row, select_pending};
use crate::store::driver::stream::Part;
use crate::store::driver::streams::{DueWork, Wanted};
use crate::store::driver::trigger_row::{TriggerRow, select_triggers, trigger_rows};

/// What `params` gives, as a table.
macro_rules! wanted {
    () => {
        " unnest($1::TEXT[], $2::TEXT[], $3::BIGINT[], $4::BIGINT[], $5::BIGINT[], $6::BOOLEAN[])
          WITH ORDINALITY AS wanted (h, q, p, urgent, most, of_triggers, place) "
    };
}

/// Locking the row is what makes a racing pause either win or wait.
const DUE_TRIGGERS: &str = concat!(
    "SELECT place, due.* FROM", wanted!(), ", LATERAL (",
    select_triggers!(
        "WHERE job_handler = h AND run_queue = q AND run_priority = p AND next_fire_time <= $7
           AND trigger_state IN ('WAITING', 'ACQUIRED') AND (trigger_state = 'WAITING' OR owner = $8)
         ORDER BY next_fire_time, trigger_id LIMIT most /*SKIP LOCKED*/) due"
    )
);

/// Claiming a run also takes its trigger's row, so that a racing pause wins or waits. A run whose
/// trigger another instance has is passed over, since waiting for it could deadlock.
const DUE_RUNS: &str = concat!(
    "SELECT place, due.* FROM", wanted!(), ", LATERAL (",
    select_pending!(
        "run WHERE wait_reason = 'none' AND handler = h AND queue = q AND priority = p AND is_urgent = urgent AND due_time <= $7
           AND (coalesce(run.trigger_id, run.root_trigger) IS NULL
                OR (SELECT true FROM quartzite_triggers t WHERE t.trigger_id = coalesce(run.trigger_id, run.root_trigger) /*SKIP LOCKED*/)
                OR (SELECT true FROM quartzite_triggers t WHERE t.trigger_id = coalesce(run.trigger_id, run.root_trigger)) IS NULL)
         ORDER BY due_time, run_id LIMIT most /*SKIP LOCKED*/) due"
    )
);

/// Rows that others have acquired count too. Nobody announces the time that follows theirs, so this
/// instance must look again when they have fired.
const NEXT_TIMES: &str = concat!(
    "SELECT place, CASE WHEN of_triggers THEN
         (SELECT greatest(next_fire_time, CASE WHEN owner <> $8 AND trigger_state = 'ACQUIRED' THEN $7::BIGINT + 1 END) FROM quartzite_triggers
          WHERE job_handler = h AND run_queue = q AND run_priority = p AND next_fire_time IS NOT NULL AND trigger_state IN ('WAITING', 'ACQUIRED')
          ORDER BY next_fire_time LIMIT 1)
     ELSE (SELECT due_time FROM quartzite_pending_runs
           WHERE wait_reason = 'none' AND handler = h AND queue = q AND priority = p AND is_urgent = urgent ORDER BY due_time LIMIT 1) END
     FROM", wanted!()
);

/// Runs a statement whose rows begin with `place`, and sorts them by it.
fn for_each<T>(
    tx: &mut PgTx<'_>,
    sql: &str,
    wanted: &[Wanted<'_>],
    rest: Params<'_>,
    mut read: impl FnMut(Cells<'_>) -> T,
) -> Result<Vec<Vec<T>>> {
    let params: Params<'_> = arrays!(wanted, |one| [
        &*one.stream.handler,
        &*one.stream.queue,
        i64::from(one.stream.priority),
        one.urgent_cell(),
        one.limit as i64,
        one.part == Part::Triggers
    ]);
    let mut found: Vec<Vec<T>> = wanted.iter().map(|_| Vec::new()).collect();
    tx.rows_for(wanted, sql, &[params, rest].concat(), |mut cells| {
        let place = cells.number::<usize>() - 1;
        found[place].push(read(cells));
    })?;
    Ok(found)
}

impl DueWork for PgTx<'_> {
    fn due_triggers(
        &mut self,
        instance: &str,
        wanted: &[Wanted<'_>],
        until: i64,
    ) -> Result<Vec<Vec<TriggerRow>>> {
        for_each(self, DUE_TRIGGERS, wanted, &[&until, &instance], trigger_rows())
    }

    fn due_runs(&mut self, wanted: &[Wanted<'_>], until: i64) -> Result<Vec<Vec<PendingRow>>> {
        for_each(self, DUE_RUNS, wanted, &[&until], pending_row)
    }

    fn next_times(
        &mut self,
        instance: &str,
        wanted: &[Wanted<'_>],
        now: i64,
    ) -> Result<Vec<Option<i64>>> {
        let times = for_each(self, NEXT_TIMES, wanted, &[&now, &instance], |mut cells| {
            cells.optional_int()
        })?;
        Ok(times.into_iter().map(|mut time| time.pop().flatten()).collect())
    }
}
