//! Statements on jobs.

use super::connection::link::Params;
use super::connection::tx::{PgTx, arrays};
use crate::Result;
use crate::clock::millis;
use crate::model::{Job, JobQuery, Key};
use crate::store::driver::firings::StateOwner;
use crate::store::driver::jobs::{JobRow, Jobs, job_row, select_jobs};

impl Jobs for PgTx<'_> {
    fn jobs(&mut self, keys: &[&Key]) -> Result<Vec<JobRow>> {
        let sql = concat!(
            "SELECT job.* FROM unnest($1::TEXT[], $2::TEXT[]) AS wanted (g, n), LATERAL (",
            select_jobs!("WHERE job_group = g AND job_name = n OFFSET 0) job")
        );
        self.rows_for(keys, sql, arrays!(keys, |key| [key.group(), key.name()]), job_row)
    }

    fn list_jobs(&mut self, query: &JobQuery) -> Result<Vec<JobRow>> {
        let (group, name) = query.after.as_ref().map_or(("", ""), |key| (key.group(), key.name()));
        let sql = select_jobs!(
            "WHERE (job_group, job_name) > ($1, $2) AND ($3::TEXT IS NULL OR job_group = $3)
               AND ($5::TEXT IS NULL OR job_name = $5)
             ORDER BY job_group, job_name LIMIT $4"
        );
        self.rows(sql, &[&group, &name, &query.group, &(query.limit as i64), &query.name], job_row)
    }

    fn lock_job(&mut self, key: &Key) -> Result<()> {
        let sql =
            "SELECT (SELECT 1 FROM quartzite_jobs WHERE job_group = $1 AND job_name = $2 /*LOCK*/)
                   FROM pg_advisory_xact_lock(quartzite_lock_key($1, $2))";
        self.link.send(&self.with_locks(sql), &[&key.group(), &key.name()])
    }

    fn share_locks(&mut self, uses: &[(&Key, Option<&str>)]) -> Result<bool> {
        let sql = "SELECT pg_advisory_xact_lock_shared(quartzite_lock_key(g, n)), pg_advisory_xact_lock_shared(quartzite_lock_key('', calendar))
                   FROM unnest($1::TEXT[], $2::TEXT[], $3::TEXT[]) AS uses (g, n, calendar)";
        let uses: Params<'_> = arrays!(uses, |one| [one.0.group(), one.0.name(), one.1]);
        self.link.send(sql, uses).map(|()| true)
    }

    fn put_job(&mut self, job: &Job, declared: Option<&str>) -> Result<()> {
        let (group, name) = (job.key.group(), job.key.name());
        self.send(
            "INSERT INTO quartzite_jobs (job_group, job_name, handler, job_data, description, concurrency, when_busy, recover,
                     max_retries, retry_delay_ms, timeout_ms, shards, shard_parameters, on_success, on_failure, declared, queue, priority)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18)
                 ON CONFLICT (job_group, job_name) DO UPDATE SET handler = $3, job_data = $4, description = $5, concurrency = $6,
                     when_busy = $7, recover = $8, max_retries = $9, retry_delay_ms = $10, timeout_ms = $11, shards = $12,
                     shard_parameters = $13, on_success = $14, on_failure = $15, declared = $16, queue = $17, priority = $18, is_acyclic = 0,
                     revision = quartzite_jobs.revision + 1",
            &[
                &group,
                &name,
                &job.handler,
                &job.data,
                &job.description,
                &job.concurrency.as_str(),
                &job.when_busy.as_str(),
                &i64::from(job.recover),
                &i64::from(job.max_retries),
                &millis(job.retry_delay),
                &job.timeout.map(millis),
                &i64::from(job.shards),
                &job.shard_parameters,
                &Job::chain_cell(&job.on_success),
                &Job::chain_cell(&job.on_failure),
                &declared, &job.queue, &i64::from(job.priority),
            ],
        )
    }

    fn delete_job(&mut self, id: i64) -> Result<()> {
        self.send("DELETE FROM quartzite_jobs WHERE job_id = $1", &[&id])?;
        self.send(
            "DELETE FROM quartzite_saved_states WHERE owner_id = $1",
            &[&StateOwner::Job(id).cell()],
        )
    }
}
