//! Whole tables, for copying a store.

use super::cells::Cells;
use super::runs::{identity, unfinished};
use crate::Result;

/// A table whose columns are the same in every database.
pub(crate) struct Table {
    pub name: &'static str,
    pub columns: &'static str,
}

impl Table {
    /// Whether a store that has rows here is not empty. A scheduler leaves follow-ups even in a new one.
    pub(crate) fn holds_content(&self) -> bool {
        self.name != "quartzite_follow_ups"
    }
}

pub(crate) const TABLES: &[Table] = &[
    Table {
        name: "quartzite_jobs",
        columns: "job_id, job_name, job_group, handler, job_data, description, concurrency, when_busy, recover, max_retries,
                  retry_delay_ms, timeout_ms, shards, shard_parameters, on_success, on_failure, declared, is_temporary, is_acyclic, revision, queue, priority",
    },
    Table {
        name: "quartzite_triggers",
        columns: "trigger_id, trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time, end_time,
                  repeat_count, calendar_name, misfire_policy, priority, job_data, trigger_state, next_fire_time,
                  prev_fire_time, error, edit, edit_time, job_handler, serial_job, owner, shift_ms, firings, last_run,
                  deferred_edit, dropped_time, skipping, retired, declared, revision, reason, paused_by, paused_time, until_time,
                  pause_is_inherited, let_through, resumed_time, skips_missed, calendar_version, start_is_default, next_is_given,
                  queue, run_queue, run_priority",
    },
    Table { name: "quartzite_calendars", columns: "calendar_name, excludes" },
Table { name: "quartzite_queues", columns: "queue_name, max_running, rate, declared, revision" },
Table { name: "quartzite_queue_starts", columns: "queue_name, start_time, first_number, next_number" },
    Table { name: "quartzite_calendar_versions", columns: "calendar_name, version" },
    Table { name: "quartzite_pauses", columns: "pause_id, scope, name, reason, paused_by, paused_time, until_time, pause_key, job_group, job_name" },
    Table { name: "quartzite_change_log", columns: "change_id, change_time, actor, source, action, subject_kind, subject_group, subject_name, detail" },
    Table { name: "quartzite_follow_ups", columns: "subject, subject_group, subject_name, edit_time, after_id, last_id" },
    Table {
        name: "quartzite_pending_runs",
        columns: concat!(unfinished!(), ", snooze_reason, handler, wait_reason, queued_time, is_urgent, unique_key"),
    },
    Table {
        name: "quartzite_running_runs",
        columns: concat!(unfinished!(), ", instance, started_time, interrupt"),
    },
    Table {
        name: "quartzite_finished_runs",
        columns: concat!(identity!(), ", instance, started_time, finished_time, outcome, error, output, job_data"),
    },
    Table { name: "quartzite_firings", columns: "firing_id, shards_left, verdict" },
    Table { name: "quartzite_saved_states", columns: "owner_id, shard, state" },
];

/// The rest of this table describes the database and not the store.
pub(crate) const NOTES: Table = Table { name: "quartzite_meta", columns: "name, value" };

/// The highest ids that have ever been given out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct HighestIds {
    pub job: i64,
    pub trigger: i64,
    pub run: i64,
    pub pause: i64,
}

/// Whole tables, for copying a store. What is loaded is stored as it is, and counts as no edit.
pub(crate) trait Bulk {
    fn count_rows(&mut self, table: &Table) -> Result<u64>;
    fn dump(&mut self, table: &Table, each: &mut dyn FnMut(Cells<'_>) -> Result<()>) -> Result<()>;
    /// Each row is a list of nulls, integers and strings.
    fn load(&mut self, table: &Table, rows: &[Vec<serde_json::Value>]) -> Result<()>;
    fn highest_ids(&mut self) -> Result<HighestIds>;
    fn raise_ids(&mut self, ids: HighestIds) -> Result<()>;
}
