//! Statements on jobs.

use super::connection::tx::SqliteTx;
use super::pauses::RELEASE_CHAINED;
use crate::Result;
use crate::clock::millis;
use crate::model::{Job, JobQuery, Key};
use crate::rusqlite::params;
use crate::store::driver::firings::StateOwner;
use crate::store::driver::jobs::{CHAINS, JobRow, Jobs, chain_row, job_row, select_jobs};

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

    fn chains(&mut self) -> Result<Vec<(Key, Vec<Key>)>> {
        self.rows(CHAINS, [], chain_row)
    }

    fn lock_job(&mut self, _: &Key) -> Result<()> {
        Ok(())
    }

    fn put_job(&mut self, job: &Job, declared: Option<&str>) -> Result<usize> {
        let (group, name) = (job.key.group(), job.key.name());
        let sql = "SELECT 1 FROM quartzite_jobs WHERE job_group = ? AND job_name = ? AND coalesce(on_success, on_failure) IS NOT NULL";
        let had_chain = self.exists(sql, [group, name])?;
        self.write(
            "INSERT INTO quartzite_jobs (job_group, job_name, handler, job_data, description, concurrency, when_busy, recover,
                 max_retries, retry_delay_ms, timeout_ms, shards, shard_parameters, on_success, on_failure, declared)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16)
             ON CONFLICT (job_group, job_name) DO UPDATE SET handler = ?3, job_data = ?4, description = ?5, concurrency = ?6,
                 when_busy = ?7, recover = ?8, max_retries = ?9, retry_delay_ms = ?10, timeout_ms = ?11, shards = ?12,
                 shard_parameters = ?13, on_success = ?14, on_failure = ?15, declared = ?16",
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
                declared
            ],
        )?;
        let triggers = self.write(
            "UPDATE quartzite_triggers SET edit = coalesce(edit, 'check')
             WHERE job_group = ? AND job_name = ? AND trigger_state <> 'COMPLETE'",
            [group, name],
        )?;
        let runs = self.write(
            "UPDATE quartzite_pending_runs SET handler = ?3, wait_reason = CASE wait_reason WHEN 'recheck' THEN 'recheck' ELSE 'none' END
             WHERE job_group = ?1 AND job_name = ?2",
            [group, name, &job.handler],
        )?;
        Ok(triggers + runs + if had_chain { chain_changed(self)? } else { 0 })
    }

    fn delete_job(&mut self, row: &JobRow) -> Result<()> {
        if row.job.chained().next().is_some() {
            chain_changed(self)?;
        }
        let key = [row.job.key.group(), row.job.key.name()];
        self.write("DELETE FROM quartzite_jobs WHERE job_id = ?", [row.id])?;
        self.write(
            "DELETE FROM quartzite_saved_states WHERE owner_id = ?",
            [StateOwner::Job(row.id).cell()],
        )?;
        self.write(
            "UPDATE quartzite_pending_runs SET wait_reason = 'recheck' WHERE job_group = ? AND job_name = ?",
            key,
        )
        .map(drop)
    }
}

/// Breaking a cycle of chained jobs mends the triggers and runs of the others in it.
fn chain_changed(tx: &SqliteTx<'_>) -> Result<usize> {
    let sql = "UPDATE quartzite_triggers SET edit = coalesce(edit, 'check') WHERE trigger_state <> 'WAITING' AND trigger_state = 'ERROR'";
    Ok(tx.write(sql, [])? + tx.write(RELEASE_CHAINED, [])?)
}
