//! Statements on jobs.

use super::connection::tx::SqliteTx;
use crate::Result;
use crate::clock::millis;
use crate::model::{Job, JobQuery, Key};
use crate::rusqlite::params;
use crate::store::driver::firings::StateOwner;
use crate::store::driver::jobs::{JobRow, Jobs, job_row, select_jobs};

impl Jobs for SqliteTx<'_> {
    fn jobs(&mut self, keys: &[&Key]) -> Result<Vec<JobRow>> {
        let keys = keys.iter().map(|key| [key.group(), key.name()]);
        self.rows_of_each(select_jobs!("WHERE job_group = ? AND job_name = ?"), keys, job_row)
    }

    fn list_jobs(&mut self, query: &JobQuery) -> Result<Vec<JobRow>> {
        let (group, name) = query.after.as_ref().map_or(("", ""), |key| (key.group(), key.name()));
        let sql = select_jobs!(
            "WHERE (job_group, job_name) > (max(?1, coalesce(?3, '')), CASE WHEN ?1 < ?3 THEN '' ELSE ?2 END)
               AND job_group <= coalesce(?3, x'ff') AND (?5 IS NULL OR job_name = ?5)
             ORDER BY job_group, job_name LIMIT ?4"
        );
        self.rows(sql, params![group, name, query.group, query.limit as i64, query.name], job_row)
    }

    fn lock_job(&mut self, _: &Key) -> Result<()> {
        Ok(())
    }

    fn put_job(&mut self, job: &Job, declared: Option<&str>) -> Result<()> {
        let (group, name) = (job.key.group(), job.key.name());
        self.write(
            "INSERT INTO quartzite_jobs (job_group, job_name, handler, job_data, description, concurrency, when_busy, recover,
                 max_retries, retry_delay_ms, timeout_ms, shards, shard_parameters, on_success, on_failure, declared, queue, priority)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18)
             ON CONFLICT (job_group, job_name) DO UPDATE SET handler = ?3, job_data = ?4, description = ?5, concurrency = ?6,
                 when_busy = ?7, recover = ?8, max_retries = ?9, retry_delay_ms = ?10, timeout_ms = ?11, shards = ?12,
                 shard_parameters = ?13, on_success = ?14, on_failure = ?15, declared = ?16, queue = ?17, priority = ?18,
                 is_acyclic = 0, revision = revision + 1",
            params![
                group,
                name,
                job.handler,
                job.data,
                job.description,
                job.concurrency.as_str(),
                job.when_busy.as_str(),
                job.recover,
                job.max_retries,
                millis(job.retry_delay),
                job.timeout.map(millis),
                job.shards,
                job.shard_parameters,
                Job::chain_cell(&job.on_success),
                Job::chain_cell(&job.on_failure),
                declared, job.queue, job.priority
            ],
        ).map(drop)
    }

    fn delete_job(&mut self, id: i64) -> Result<()> {
        self.write("DELETE FROM quartzite_jobs WHERE job_id = ?", [id])?;
        self.write(
            "DELETE FROM quartzite_saved_states WHERE owner_id = ?",
            [StateOwner::Job(id).cell()],
        )
        .map(drop)
    }
}
