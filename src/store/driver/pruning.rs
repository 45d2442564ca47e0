//! Finding what the history holds, and deleting from it.

use super::cells::Cells;
use crate::Result;
use crate::model::{Key, Outcome};

/// How many characters stay of an error or an output that is shortened.
pub(super) const SHORTENED_CHARACTERS: i64 = 1000;

/// How much the history holds, or a change in that. The bytes are of errors, outputs and data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct HistorySize {
    /// How many runs have an outcome that is a failure.
    pub failures: i64,
    pub failure_bytes: i64,
    pub other_bytes: i64,
}

impl HistorySize {
    pub(crate) fn add_run(&mut self, outcome: Outcome, bytes: i64) {
        if outcome.is_failure() {
            self.failures += 1;
            self.failure_bytes += bytes;
        } else {
            self.other_bytes += bytes;
        }
    }

    pub(crate) fn minus(self, other: Self) -> Self {
        Self {
            failures: self.failures - other.failures,
            failure_bytes: self.failure_bytes - other.failure_bytes,
            other_bytes: self.other_bytes - other.other_bytes,
        }
    }

    pub(crate) fn is_zero(self) -> bool {
        self == Self::default()
    }

    pub(super) fn read(mut cells: Cells<'_>) -> Self {
        Self { failures: cells.int(), failure_bytes: cells.int(), other_bytes: cells.int() }
    }
}

/// The next rows of a table, in its order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stretch {
    /// The place of the last row that has been seen; none to begin with the first.
    pub after: Option<i64>,
    pub rows: usize,
    /// It ends with the row that takes its bytes to this many.
    pub bytes: usize,
}

impl Stretch {
    /// The lowest place in it.
    pub(super) fn first(self) -> i64 {
        self.after.map_or(i64::MIN, |after| after.saturating_add(1))
    }

    /// Reads rows until the stretch has its bytes.
    pub(super) fn take<T>(
        self,
        mut next: impl FnMut() -> Result<Option<T>>,
        bytes_of: impl Fn(&T) -> usize,
    ) -> Result<Vec<T>> {
        let (mut rows, mut bytes) = (Vec::new(), 0);
        while (rows.is_empty() || bytes < self.bytes)
            && let Some(row) = next()?
        {
            bytes += bytes_of(&row);
            rows.push(row);
        }
        Ok(rows)
    }
}

/// What pruning needs to know of a finished run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FinishedRun {
    pub id: i64,
    pub finished: i64,
    pub outcome: Outcome,
    /// Of its error, output and data.
    pub bytes: usize,
    /// How many times its trigger has fired since. None if it has no trigger, or one that is
    /// `COMPLETE` and was not declared.
    pub later_firings: Option<i64>,
    /// Whether it is the first run of its trigger's latest firing.
    pub is_last_run: bool,
}

impl FinishedRun {
    pub(super) fn read(mut cells: Cells<'_>) -> Self {
        Self {
            id: cells.int(),
            finished: cells.int(),
            outcome: cells.keyword().unwrap_or(Outcome::Lost),
            bytes: cells.number(),
            later_firings: cells.optional_int(),
            is_last_run: cells.optional_int().is_some_and(|flag| flag != 0),
        }
    }
}

/// A `COMPLETE` trigger.
#[derive(Clone, Debug)]
pub(crate) struct SpentTrigger {
    /// Its place in the driver's order.
    pub place: i64,
    pub id: i64,
    /// It was not declared, and either its last run has been pruned, or it never fired and is old.
    pub has_expired: bool,
    /// Of its data.
    pub bytes: usize,
    /// Its job, if this is an expired one-shot and that job is temporary.
    pub temporary_job: Option<Key>,
}

impl SpentTrigger {
    pub(super) fn read(mut cells: Cells<'_>) -> Self {
        let (place, id, has_expired) = (cells.int(), cells.int(), cells.flag());
        let (bytes, is_temporary) = (cells.number(), cells.flag());
        let temporary_job = (has_expired && is_temporary).then(|| cells.key());
        Self { place, id, has_expired, bytes, temporary_job }
    }
}

/// Whether a job outlives its one-shot trigger.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobLife {
    Durable,
    Temporary,
}

/// Statements that prune. Those that delete or shorten runs also correct the history's size.
pub(crate) trait Pruning {
    /// The size that has been recorded.
    fn history_size(&mut self) -> Result<HistorySize>;

    /// The true size, found by reading every run.
    fn measure_history(&mut self) -> Result<HistorySize>;

    fn add_to_history_size(&mut self, change: HistorySize) -> Result<()>;

    /// When the finished run with the highest id ended.
    fn last_finish_time(&mut self) -> Result<Option<i64>>;

    /// Samples the runs after this id at distances that double, and gives the highest id among
    /// those that ended before this time. Ids are only roughly in the order of time, and this sees
    /// past any number of younger runs in a few dozen reads.
    fn sample_old_runs(&mut self, after: Option<i64>, before: i64) -> Result<Option<i64>>;

    /// By id, and up to the id `through`.
    fn finished_runs(&mut self, stretch: Stretch, through: i64) -> Result<Vec<FinishedRun>>;

    fn delete_finished(&mut self, runs: &[FinishedRun]) -> Result<()>;

    /// Keeps only the end of each error and output, and says how many bytes that has freed.
    fn shorten_finished(&mut self, id: i64) -> Result<i64>;

    /// One that never fired is old if it started before this time.
    fn spent_triggers(&mut self, stretch: Stretch, before: i64) -> Result<Vec<SpentTrigger>>;

    /// Those of these expired triggers that nobody has revived or locked since they were read.
    fn lock_spent_triggers(&mut self, ids: Vec<i64>) -> Result<Vec<i64>>;

    fn set_job_life(&mut self, job_id: i64, life: JobLife) -> Result<()>;

    /// One small step of whatever housekeeping the driver needs. True if there is more to do.
    fn tidy(&mut self) -> Result<bool>;
}

/// The columns of a `FinishedRun`, from the run `r` and its trigger `t`.
macro_rules! finished_run {
    ($bytes:expr) => {
        concat!(
            "r.run_id, r.finished_time, r.outcome, ",
            $bytes,
            ", CASE WHEN t.trigger_state <> 'COMPLETE' OR t.declared IS NOT NULL THEN t.firings - r.ordinal END,
             r.run_id = t.last_run"
        )
    };
}

/// The columns of a `HistorySize`, summed over rows that have `outcome` and `bytes`.
macro_rules! history_size {
    () => {
        "count(CASE WHEN outcome IN ('FAILED', 'TIMED_OUT', 'LOST') THEN 1 END),
         CAST(coalesce(sum(CASE WHEN outcome IN ('FAILED', 'TIMED_OUT', 'LOST') THEN bytes END), 0) AS BIGINT),
         CAST(coalesce(sum(CASE WHEN outcome NOT IN ('FAILED', 'TIMED_OUT', 'LOST') THEN bytes END), 0) AS BIGINT)"
    };
}

/// The last columns of a `SpentTrigger`, from the trigger `t`.
macro_rules! temporary_job {
    () => {
        "coalesce((SELECT j.is_temporary = 1 AND lower(trim(t.schedule)) = 'once' FROM quartzite_jobs j
                   WHERE j.job_group = t.job_group AND j.job_name = t.job_name), false), t.job_group, t.job_name"
    };
}

pub(super) use {finished_run, history_size, temporary_job};
