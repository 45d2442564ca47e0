//! Follow-ups: edits that touch many rows, and the walk through those rows by id.

use std::time::Duration;

use super::portable::{Param, Portable, Selected, args};
use crate::Result;
use crate::model::Key;
use crate::model::keyword::keyword;

keyword! {
    /// Which rows a follow-up goes through, and why.
    pub(crate) enum FollowUpKind as "follow-up" {
        /// The unfinished triggers of a job that has been edited or deleted.
        JobTriggers = "job_triggers",
        /// Its pending runs.
        JobRuns = "job_runs",
        /// The triggers that use a calendar which has been edited.
        Calendar = "calendar",
        /// No rows: the jobs' chains have changed, and are checked for cycles.
        Chains = "chains",
        /// Faulty triggers, which the breaking of a cycle may have mended.
        FaultyTriggers = "faulty_triggers",
        /// Paused triggers that no pause covers, as after a standing pause has come to its end.
        UncoveredTriggers = "uncovered_triggers",
        /// The pending runs that pauses were holding.
        PausedRuns = "paused_runs",
        /// Triggers that were planned by a clock that has been set back.
        ClockTriggers = "clock_triggers",
        /// Pending runs that were queued by it.
        ClockRuns = "clock_runs",
        /// Triggers in zones whose rules may have changed.
        Zones = "zones",
        /// Every trigger, after edits may have gone unseen.
        AllTriggers = "all_triggers",
        /// Every pending run, likewise.
        AllRuns = "all_runs",
    }
}

#[derive(Clone, Debug)]
pub(crate) struct FollowUp {
    pub kind: FollowUpKind,
    /// The job, or the calendar as a name. Both parts are empty for any other walk.
    pub subject: Key,
    pub edit_time: i64,
    /// The rows that are left have ids above this.
    pub after: i64,
    /// And up to this, if it is only for rows that were locked when the walk passed them.
    pub last: Option<i64>,
}

impl FollowUp {
    /// Ids begin at 1.
    pub(crate) const START: i64 = 0;

    pub(crate) fn new(kind: FollowUpKind, edit_time: i64) -> Self {
        Self { kind, subject: Key::exact("", ""), edit_time, after: Self::START, last: None }
    }
}

/// The two lines in which follow-ups wait.
#[derive(Clone, Copy)]
pub(crate) enum Line {
    Walks,
    /// Those for rows that were locked when a walk passed them.
    LockedRows,
}

/// The most that one stretch of a walk may take.
#[derive(Clone, Copy)]
pub(crate) struct Reach {
    pub rows: usize,
    pub time: Duration,
}

/// One stretch of a walk.
#[derive(Debug, Default)]
pub(crate) struct Stretch {
    /// The rows in it that need a look, in order.
    pub ids: Vec<i64>,
    /// Its last id, unless the walk ends with it.
    pub goes_on_after: Option<i64>,
}

/// Statements on follow-ups.
pub(crate) trait FollowUps {
    /// The ones that have waited longest, each with its id.
    fn follow_ups(&mut self, line: Line, limit: usize) -> Result<Vec<(i64, FollowUp)>>;

    fn has_follow_ups(&mut self) -> Result<bool>;

    /// Puts one at the end of the line.
    fn insert_follow_up(&mut self, follow_up: &FollowUp) -> Result<()>;

    fn delete_follow_up(&mut self, id: i64) -> Result<()>;

    /// Deletes the others that ask for the same walk from its start.
    fn delete_twins(&mut self, id: i64, follow_up: &FollowUp) -> Result<()>;

    /// When the earliest edit of a calendar was made that has not reached all its triggers.
    fn calendar_edit_time(&mut self, name: &str) -> Result<Option<i64>>;

    /// Passes over the next rows. Times after `future` cannot have been read from a right clock.
    /// Locks nothing.
    fn walk(&mut self, follow_up: &FollowUp, future: i64, reach: Reach) -> Result<Stretch>;
}

impl<T: Portable> FollowUps for T {
    fn follow_ups(&mut self, line: Line, limit: usize) -> Result<Vec<(i64, FollowUp)>> {
        let last = match line {
            Line::Walks => "NULL",
            Line::LockedRows => "NOT NULL",
        };
        let sql = format!("SELECT follow_up_id, subject, subject_group, subject_name, edit_time, after_id, last_id
                   FROM quartzite_follow_ups WHERE last_id IS {last} ORDER BY follow_up_id LIMIT $1 /*SKIP LOCKED*/");
        self.select(&sql, args![limit], |mut cells| {
            let (id, kind) = (cells.int(), cells.keyword().unwrap_or(FollowUpKind::AllTriggers));
            let subject = Key::exact(&cells.text(), &cells.text());
            (
                id,
                FollowUp {
                    kind,
                    subject,
                    edit_time: cells.int(),
                    after: cells.int(),
                    last: cells.optional_int(),
                },
            )
        })
    }

    fn has_follow_ups(&mut self) -> Result<bool> {
        Ok(self.select_int("SELECT 1 FROM quartzite_follow_ups LIMIT 1", &[])?.is_some())
    }

    fn insert_follow_up(&mut self, follow_up: &FollowUp) -> Result<()> {
        let FollowUp { kind, subject, edit_time, after, last } = follow_up;
        self.submit(
            "INSERT INTO quartzite_follow_ups (subject, subject_group, subject_name, edit_time, after_id, last_id) VALUES ($1, $2, $3, $4, $5, $6)",
            args![kind.as_str(), subject.group(), subject.name(), *edit_time, *after, *last],
        )
    }

    fn delete_follow_up(&mut self, id: i64) -> Result<()> {
        self.submit("DELETE FROM quartzite_follow_ups WHERE follow_up_id = $1", args![id])
    }

    fn delete_twins(&mut self, id: i64, follow_up: &FollowUp) -> Result<()> {
        self.submit(
            "DELETE FROM quartzite_follow_ups WHERE follow_up_id IN (
                 SELECT follow_up_id FROM quartzite_follow_ups
                 WHERE subject = $1 AND subject_group = $2 AND subject_name = $3 AND after_id = $4 AND follow_up_id <> $5 /*SKIP LOCKED*/)",
            args![follow_up.kind.as_str(), follow_up.subject.group(), follow_up.subject.name(), FollowUp::START, id],
        )
    }

    fn calendar_edit_time(&mut self, name: &str) -> Result<Option<i64>> {
        let sql = "SELECT min(edit_time) FROM quartzite_follow_ups WHERE subject = 'calendar' AND subject_group = '' AND subject_name = $1";
        self.select_int(sql, args![name])
    }

    fn walk(&mut self, follow_up: &FollowUp, future: i64, reach: Reach) -> Result<Stretch> {
        const TRIGGERS: [&str; 3] =
            ["trigger_id", "quartzite_triggers", "trigger_id > $1 ORDER BY trigger_id"];
        const RUNS: [&str; 3] = ["run_id", "quartzite_pending_runs", "run_id > $1 ORDER BY run_id"];
        let (group, name) = (follow_up.subject.group(), follow_up.subject.name());
        let ([id, table, order], wanted, more): (_, _, &[Param<'_>]) = match follow_up.kind {
            FollowUpKind::Chains => return Ok(Stretch::default()),
            FollowUpKind::JobTriggers => ([TRIGGERS[0], TRIGGERS[1], T::TRIGGERS_OF_JOB], "trigger_state <> 'COMPLETE'", args![group, name]),
            FollowUpKind::Calendar => ([TRIGGERS[0], TRIGGERS[1], T::TRIGGERS_OF_CALENDAR], "retired = 0", args![name]),
            FollowUpKind::FaultyTriggers => (TRIGGERS, "error IS NOT NULL", &[]),
            FollowUpKind::UncoveredTriggers => (
                TRIGGERS,
                "pause_is_inherited = 1 AND trigger_state LIKE 'PAUSED%'
                 AND (SELECT 1 FROM quartzite_pauses_over p WHERE p.trigger_id = quartzite_triggers.trigger_id LIMIT 1) IS NULL",
                &[],
            ),
            FollowUpKind::ClockTriggers => (TRIGGERS, "prev_fire_time > $4 OR dropped_time > $4 OR edit_time > $4 OR resumed_time > $4", args![future]),
            FollowUpKind::Zones => (TRIGGERS, "time_zone <> 'UTC' AND next_fire_time IS NOT NULL", &[]),
            FollowUpKind::AllTriggers => (TRIGGERS, "1 = 1", &[]),
            FollowUpKind::JobRuns => (RUNS, "job_group = $4 AND job_name = $5", args![group, name]),
            FollowUpKind::PausedRuns => (RUNS, "wait_reason = 'pause'", &[]),
            FollowUpKind::ClockRuns => (RUNS, "queued_time > $4", args![future]),
            FollowUpKind::AllRuns => (RUNS, "1 = 1", &[]),
        };
        // These two have an index that tells at once if there is no row to find.
        let any = match follow_up.kind {
            FollowUpKind::JobRuns => self.select_int("SELECT 1 FROM quartzite_pending_runs WHERE job_group = $1 AND job_name = $2 LIMIT 1", more)?,
            FollowUpKind::PausedRuns => self.select_int("SELECT 1 FROM quartzite_pending_runs WHERE wait_reason = 'pause' LIMIT 1", more)?,
            _ => Some(1),
        };
        if any.is_none() {
            return Ok(Stretch::default());
        }
        let last = follow_up.last.unwrap_or(i64::MAX);
        let sql = format!(
            "SELECT {id}, CASE WHEN {id} <= $2 AND ({wanted}) THEN 1 ELSE 0 END FROM {table} WHERE {order} LIMIT $3"
        );
        let Selected { rows, is_cut_short } = self.select_within(
            reach.time,
            &sql,
            &[args![follow_up.after, last, reach.rows], more].concat(),
            |mut cells| (cells.int(), cells.flag()),
        )?;
        let end = rows.last().filter(|_| is_cut_short || rows.len() == reach.rows);
        Ok(Stretch {
            goes_on_after: end.map(|&(id, _)| id).filter(|&id| id < last),
            ids: rows.into_iter().filter_map(|(id, wanted)| wanted.then_some(id)).collect(),
        })
    }
}
