//! Rows of jobs.

use std::sync::Arc;
use std::time::Duration;

use super::cells::Cells;
use crate::Result;
use crate::model::{Job, JobQuery, Key, limits};

#[derive(Clone, Debug)]
pub(crate) struct JobRow {
    pub id: i64,
    pub job: Job,
    /// JSON of what the program last gave for this job.
    pub declared: Option<String>,
    /// Whether a scheduler has found that its chain does not lead back to it.
    pub is_acyclic: bool,
    /// Why a cell could not be read.
    pub flaw: Option<String>,
}

impl JobRow {
    /// The handler to queue its runs for. One that is past the limit might not fit into an index,
    /// so those runs have none until the job is corrected.
    pub(crate) fn queued_handler(&self) -> Arc<str> {
        let handler = self.job.handler.as_str();
        if limits::name("handler", handler).is_ok() { handler.into() } else { Arc::default() }
    }
}

/// Statements on jobs.
pub(crate) trait Jobs {
    /// Those of the jobs that exist, in any order. They are not locked.
    fn jobs(&mut self, keys: &[&Key]) -> Result<Vec<JobRow>>;

    fn list_jobs(&mut self, query: &JobQuery) -> Result<Vec<JobRow>>;

    /// Makes others who would edit or create this job wait until the commit.
    fn lock_job(&mut self, key: &Key) -> Result<()>;

    /// Makes others who would edit these jobs or calendars wait until the commit. True if one of
    /// them may have changed since this transaction began.
    fn share_locks(&mut self, _uses: &[(&Key, Option<&str>)]) -> Result<bool> {
        Ok(false)
    }

    /// Inserts or updates a job.
    fn put_job(&mut self, job: &Job, declared: Option<&str>) -> Result<()>;

    /// Deletes a job and its saved state.
    fn delete_job(&mut self, id: i64) -> Result<()>;
}

macro_rules! select_jobs {
    ($($rest:expr),*) => {
        concat!(
            "SELECT job_id, job_group, job_name, handler, job_data, description, concurrency, when_busy, recover,
                    max_retries, retry_delay_ms, timeout_ms, shards, shard_parameters, on_success, on_failure,
                    queue, priority, declared, is_acyclic
             FROM quartzite_jobs ",
            $($rest),*
        )
    };
}

pub(super) use select_jobs;

pub(super) fn job_row(mut cells: Cells<'_>) -> JobRow {
    let id = cells.int();
    let default = Job::new(cells.key());
    let job = Job {
        handler: cells.optional_string().unwrap_or(default.handler),
        data: cells.optional_string(),
        description: cells.optional_string(),
        concurrency: cells.keyword().unwrap_or(default.concurrency),
        when_busy: cells.keyword().unwrap_or(default.when_busy),
        recover: cells.optional_int().map_or(default.recover, |flag| flag != 0),
        max_retries: cells.number(),
        retry_delay: cells.optional_number().map_or(default.retry_delay, Duration::from_millis),
        timeout: cells.optional_number().map(Duration::from_millis),
        shards: cells.optional_number().unwrap_or(default.shards),
        shard_parameters: cells.optional_string(),
        on_success: cells.optional_text().as_deref().map(Job::parse_chain).unwrap_or_default(),
        on_failure: cells.optional_text().as_deref().map(Job::parse_chain).unwrap_or_default(),
        queue: cells.optional_string(),
        priority: cells.optional_number().unwrap_or(default.priority),
        key: default.key,
    };
    JobRow {
        id,
        job,
        declared: cells.optional_string(),
        is_acyclic: cells.flag(),
        flaw: cells.flaw(),
    }
}
