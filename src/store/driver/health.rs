//! Counts of the whole store, for a health snapshot.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::cells::Cells;
use super::streams::{trigger_heads, triggers_of_head};
use crate::Result;
use crate::model::TriggerState;

/// The times against which a census is taken.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CensusTimes {
    pub now: i64,
    /// What was due before this time is overdue.
    pub overdue_before: i64,
    /// A firing after this time cannot have happened.
    pub future_after: i64,
    /// How many of each stream's triggers are checked for such a firing, from the farthest off.
    pub farthest: i64,
}

/// What waits for one handler in one queue, and is held by nothing else.
#[derive(Clone, Debug)]
pub(crate) struct Demand {
    pub handler: String,
    pub queue: Arc<str>,
    /// How many triggers and pending runs are due.
    pub due: u64,
    pub overdue_triggers: u64,
    pub overdue_runs: u64,
    /// Repeating triggers whose previous firing lies in the future.
    pub fired_in_future: u64,
}

impl Demand {
    pub(super) fn read(mut cells: Cells<'_>) -> Self {
        Self {
            handler: cells.string(),
            queue: cells.string().into(),
            due: cells.number(),
            overdue_triggers: cells.number(),
            overdue_runs: cells.number(),
            fired_in_future: cells.number(),
        }
    }
}

/// Counts for a health snapshot.
#[derive(Clone, Debug, Default)]
pub(crate) struct Census {
    pub triggers: BTreeMap<TriggerState, u64>,
    pub pending_runs: u64,
    pub running_runs: u64,
    /// Edits that no scheduler has dealt with in time.
    pub waiting_edits: u64,
    /// Overdue triggers and runs that wait for their turn behind nothing.
    pub stuck: u64,
    /// Overdue runs that have snoozed because the system had no room for their programs.
    pub without_room: u64,
    /// One handler and queue may be listed several times.
    pub demands: Vec<Demand>,
}

impl Census {
    /// From the counts of all states but `WAITING`, and the row that `TOTALS` gives.
    pub(super) fn new(
        states: Vec<(TriggerState, u64)>,
        totals: [u64; 6],
        demands: Vec<Demand>,
    ) -> Self {
        let [all, pending_runs, running_runs, waiting_edits, stuck, without_room] = totals;
        let waiting = all.saturating_sub(states.iter().map(|(_, count)| count).sum());
        let triggers = states.into_iter().chain([(TriggerState::Waiting, waiting)]).collect();
        Self { triggers, pending_runs, running_runs, waiting_edits, stuck, without_room, demands }
    }
}

/// Statements that count.
pub(crate) trait Counting {
    fn census(&mut self, times: CensusTimes) -> Result<Census>;

    /// Records that a scheduler's thread is going round, and that its turns succeed.
    fn note_progress(&mut self, instance: &str, time: i64) -> Result<()>;

    /// When each instance last did so. One that is driven by hand never does, and is not listed.
    fn progress_times(&mut self) -> Result<Vec<(String, i64)>>;
}

// The statements below are the same on both databases, and each part of them reads an index.

pub(super) const STATES: &str = "SELECT trigger_state, count(*) FROM quartzite_triggers WHERE trigger_state <> 'WAITING' GROUP BY 1";

pub(super) fn state_count(mut cells: Cells<'_>) -> (TriggerState, u64) {
    (cells.keyword().unwrap_or(TriggerState::Error), cells.number())
}

/// `$1` is the time before which things are overdue. An edit that asks only for a check does not
/// say when it was made, so it counts once it holds up a firing. `$2` begins the reason of a run
/// that has found no room. Each snooze moves its due time, so it is late by its scheduled time.
pub(super) const TOTALS: &str = "
    SELECT (SELECT count(*) FROM quartzite_triggers),
           (SELECT count(*) FROM quartzite_pending_runs),
           (SELECT count(*) FROM quartzite_running_runs),
           (SELECT count(*) FROM quartzite_triggers
            WHERE edit IS NOT NULL AND CASE edit WHEN 'check' THEN next_fire_time < $1 AND trigger_state NOT LIKE 'PAUSED%'
                                                 ELSE edit_time < $1 END)
           + (SELECT count(*) FROM quartzite_follow_ups WHERE edit_time < $1 AND subject NOT IN ('chains', 'faulty_triggers', 'zones')),
           (SELECT count(*) FROM quartzite_triggers t
            WHERE trigger_state <> 'WAITING' AND trigger_state = 'BLOCKED' AND next_fire_time < $1
              AND CASE WHEN serial_job IS NULL
                  THEN trigger_id NOT IN (SELECT trigger_id FROM quartzite_running_runs WHERE trigger_id IS NOT NULL)
                       AND (trigger_group, trigger_name) NOT IN (SELECT trigger_group, trigger_name FROM quartzite_running_runs WHERE trigger_id IS NOT NULL)
                       AND NOT EXISTS (SELECT 1 FROM quartzite_pending_runs p WHERE p.trigger_id = t.trigger_id)
                  ELSE (job_group, job_name) NOT IN (SELECT job_group, job_name FROM quartzite_running_runs)
                       AND NOT EXISTS (SELECT 1 FROM quartzite_pending_runs p WHERE p.job_group = t.job_group AND p.job_name = t.job_name) END)
           + (SELECT count(*) FROM quartzite_pending_runs p
              WHERE wait_reason = 'turn' AND due_time < $1
                AND (job_group, job_name) NOT IN (SELECT job_group, job_name FROM quartzite_running_runs)
                AND NOT EXISTS (SELECT 1 FROM quartzite_pending_runs ahead
                                WHERE ahead.job_group = p.job_group AND ahead.job_name = p.job_name
                                  AND ahead.wait_reason IN ('none', 'idle_instance', 'recheck'))),
           (SELECT count(*) FROM quartzite_pending_runs
            WHERE wait_reason = 'none' AND due_time >= $1 AND scheduled_time < $1 AND snooze_reason LIKE $2 || '%')";

pub(super) fn totals(mut cells: Cells<'_>) -> [u64; 6] {
    std::array::from_fn(|_| cells.number())
}

/// Hops through the index of due triggers from one stream to the next. The condition is that index's,
/// as the database spells it. The parameters are the fields of `CensusTimes`.
pub(super) fn demands(may_come_due: &str) -> String {
    let (heads, triggers) = (trigger_heads(may_come_due), triggers_of_head(may_come_due));
    format!(
        "{heads}
         SELECT head.job_handler, head.run_queue,
                (SELECT count(*) {triggers} AND next_fire_time <= $1),
                (SELECT count(*) {triggers} AND next_fire_time < $2),
                0,
                (SELECT count(*) FROM (SELECT prev_fire_time, schedule {triggers} AND next_fire_time > $3
                                       ORDER BY next_fire_time DESC LIMIT $4) farthest
                 WHERE prev_fire_time > $3 AND lower(trim(schedule)) <> 'once')
         FROM heads JOIN quartzite_triggers head ON head.trigger_id = id
         UNION ALL
         SELECT handler, queue, 0, 0, 0, 0 FROM quartzite_pending_runs WHERE wait_reason IN ('none', 'idle_instance')
         GROUP BY wait_reason, handler, queue
         UNION ALL
         SELECT handler, queue, count(*), 0, count(CASE WHEN due_time < $2 THEN 1 END), 0 FROM quartzite_pending_runs p
         WHERE wait_reason IN ('none', 'idle_instance', 'recheck') AND due_time <= $1
           AND (origin <> 'schedule' OR coalesce((SELECT t.trigger_state NOT LIKE 'PAUSED%' FROM quartzite_triggers t
                                                  WHERE t.trigger_id = p.trigger_id), true))
         GROUP BY wait_reason, handler, queue"
    )
}

pub(super) const PROGRESS_TIMES: &str =
    "SELECT instance, progress_time FROM quartzite_instances WHERE progress_time IS NOT NULL";
