//! The statements that find due work, stream by stream.

use super::cells::Cells;
use super::pending::PendingRow;
use super::portable::{Portable, args};
use super::stream::{Head, Part, Stream};
use super::trigger_row::TriggerRow;
use crate::Result;
use crate::model::{RunId, Work};

/// The first few due rows of one part of a stream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wanted<'a> {
    pub stream: &'a Stream,
    pub part: Part,
    pub limit: usize,
}

impl Wanted<'_> {
    /// The `is_urgent` cell of its runs.
    pub(super) fn urgent_cell(&self) -> i64 {
        (self.part == Part::UrgentRuns).into()
    }
}

/// The statements of a turn's search. Each returns one entry for each that is wanted, in the same order.
pub(crate) trait DueWork {
    /// Triggers that are `WAITING`, or `ACQUIRED` by this instance, soonest first.
    fn due_triggers(
        &mut self,
        instance: &str,
        wanted: &[Wanted<'_>],
        until: i64,
    ) -> Result<Vec<Vec<TriggerRow>>>;

    /// Pending runs that have no wait reason, soonest first.
    fn due_runs(&mut self, wanted: &[Wanted<'_>], until: i64) -> Result<Vec<Vec<PendingRow>>>;

    /// The earliest time among those rows, due or not, or an earlier time at which to look again.
    /// Locks nothing.
    fn next_times(
        &mut self,
        instance: &str,
        wanted: &[Wanted<'_>],
        now: i64,
    ) -> Result<Vec<Option<i64>>>;
}

/// Statements on all the streams.
pub(crate) trait Streams {
    /// Every part of a stream that has work. It costs a few index probes for each, and locks nothing.
    fn heads(&mut self) -> Result<Vec<Head>>;

    /// The oldest of the due rows that lead a stream, or lead those that wait their turn.
    fn longest_waiting(&mut self, now: i64, limit: usize) -> Result<Vec<Work>>;
}

/// Defines `heads (id)`, the first trigger of each stream, by hopping through the index. SQLite cannot
/// seek past a row value, only to one, hence the `+ 1`. It also stops seeking at a part that is a bare
/// column, and would read the rest of the stream, hence the `|| ''`.
pub(super) fn trigger_heads(may_come_due: &str) -> String {
    let first = |after| {
        format!(
            "(SELECT trigger_id FROM quartzite_triggers WHERE {may_come_due} {after}
              ORDER BY job_handler, run_queue, run_priority, next_fire_time LIMIT 1)"
        )
    };
    format!(
        "WITH RECURSIVE heads (id) AS (SELECT {} UNION ALL SELECT {} FROM heads JOIN quartzite_triggers head ON head.trigger_id = id)",
        first(""),
        first(
            "AND (job_handler, run_queue, run_priority) >= (head.job_handler, head.run_queue || '', head.run_priority + 1)"
        )
    )
}

/// The `FROM` and `WHERE` of a subquery for the triggers in the stream of the row `head`.
pub(super) fn triggers_of_head(may_come_due: &str) -> String {
    format!(
        "FROM quartzite_triggers
         WHERE job_handler = head.job_handler AND run_queue = head.run_queue AND run_priority = head.run_priority AND {may_come_due}"
    )
}

/// Likewise for pending runs.
pub(super) const RUN_HEADS: &str = "
    WITH RECURSIVE heads (id) AS (
        SELECT (SELECT run_id FROM quartzite_pending_runs WHERE wait_reason = 'none'
                ORDER BY handler, queue, priority, is_urgent, due_time LIMIT 1)
        UNION ALL
        SELECT (SELECT run_id FROM quartzite_pending_runs
                WHERE wait_reason = 'none'
                  AND (handler, queue, priority, is_urgent) >= (head.handler, head.queue || '', head.priority + 0, head.is_urgent + 1)
                ORDER BY handler, queue, priority, is_urgent, due_time LIMIT 1)
        FROM heads JOIN quartzite_pending_runs head ON head.run_id = id)";

impl<T: Portable> Streams for T {
    fn heads(&mut self) -> Result<Vec<Head>> {
        let [mut handler, mut queue] = Default::default();
        let mut head = |cells: &mut Cells<'_>| Head {
            stream: Stream {
                handler: cells.shared(&mut handler),
                queue: cells.shared(&mut queue),
                priority: cells.number(),
            },
            time: cells.int(),
            part: Part::Triggers,
        };
        let sql = format!(
            "{} SELECT job_handler, run_queue, run_priority, next_fire_time FROM heads JOIN quartzite_triggers ON trigger_id = id",
            trigger_heads(T::MAY_COME_DUE)
        );
        let mut heads = self.select(&sql, &[], |mut cells| head(&mut cells))?;
        let sql = format!(
            "{RUN_HEADS} SELECT handler, queue, priority, due_time, is_urgent FROM heads JOIN quartzite_pending_runs ON run_id = id"
        );
        heads.extend(self.select(&sql, &[], |mut cells| {
            let head = head(&mut cells);
            Head { part: if cells.flag() { Part::UrgentRuns } else { Part::Runs }, ..head }
        })?);
        Ok(heads)
    }

    fn longest_waiting(&mut self, now: i64, limit: usize) -> Result<Vec<Work>> {
        let triggers = format!(
            "{} SELECT next_fire_time, trigger_group, trigger_name
             FROM (SELECT id FROM heads UNION ALL
                   SELECT (SELECT trigger_id FROM quartzite_triggers WHERE trigger_state <> 'WAITING' AND trigger_state = 'BLOCKED'
                           AND next_fire_time <= $1 ORDER BY next_fire_time LIMIT 1)) leading_rows
             JOIN quartzite_triggers ON trigger_id = id WHERE next_fire_time <= $1",
            trigger_heads(T::MAY_COME_DUE)
        );
        let runs = format!(
            "{RUN_HEADS} SELECT due_time, run_id
             FROM (SELECT id FROM heads UNION ALL
                   SELECT (SELECT run_id FROM quartzite_pending_runs WHERE wait_reason IN ('turn', 'idle_instance')
                           ORDER BY due_time LIMIT 1)) leading_rows
             JOIN quartzite_pending_runs ON run_id = id WHERE due_time <= $1"
        );
        let mut found = self
            .select(&triggers, args![now], |mut cells| (cells.int(), Work::Trigger(cells.key())))?;
        found.extend(
            self.select(&runs, args![now], |mut cells| {
                (cells.int(), Work::Run(RunId(cells.int())))
            })?,
        );
        found.sort_by_key(|(due, _)| *due);
        Ok(found.into_iter().take(limit).map(|(_, work)| work).collect())
    }
}
