//! Statements on jobs, calendars, pauses and notes.

use super::tx::SqliteTx;
use crate::Result;
use crate::clock::millis;
use crate::model::{Job, JobQuery, Key, Scope};
use crate::rusqlite::{params, params_from_iter};
use crate::store::columns::{job_row, select_jobs};
use crate::store::db::Catalog;
use crate::store::rows::JobRow;

/// The condition that picks a scope's triggers, and its parameters.
fn condition(scope: &Scope) -> (&'static str, Vec<&str>) {
    match scope {
        Scope::Trigger(key) => {
            ("trigger_group = ? AND trigger_name = ?", vec![key.group(), key.name()])
        }
        Scope::Job(key) => ("job_group = ? AND job_name = ?", vec![key.group(), key.name()]),
        Scope::TriggerGroup(name) => ("trigger_group = ?", vec![name]),
        Scope::JobGroup(name) => ("job_group = ?", vec![name]),
        Scope::All => ("1", vec![]),
    }
}

impl SqliteTx<'_> {
    /// Breaking a cycle of chained jobs mends the triggers and runs of the others in it.
    fn chain_changed(&self) -> Result<usize> {
        let sql = "UPDATE quartzite_triggers SET edit = max(edit, 1) WHERE trigger_state <> 'WAITING' AND trigger_state = 'ERROR'";
        Ok(self.write(sql, [])? + self.write(RELEASE_CHAINED, [])?)
    }
}

const RELEASE_CHAINED: &str =
    "UPDATE quartzite_pending_runs SET hold = 0 WHERE trigger_id IS NULL AND hold = 2";

impl Catalog for SqliteTx<'_> {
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
            "UPDATE quartzite_triggers SET edit = max(edit, 1)
             WHERE job_group = ? AND job_name = ? AND trigger_state <> 'COMPLETE'",
            [group, name],
        )?;
        let runs = self.write(
            "UPDATE quartzite_pending_runs SET handler = ?3, hold = CASE hold WHEN 4 THEN 4 ELSE 0 END
             WHERE job_group = ?1 AND job_name = ?2",
            [group, name, &job.handler],
        )?;
        Ok(triggers + runs + if had_chain { self.chain_changed()? } else { 0 })
    }

    fn delete_job(&mut self, row: &JobRow) -> Result<()> {
        if row.job.chained().next().is_some() {
            self.chain_changed()?;
        }
        let key = [row.job.key.group(), row.job.key.name()];
        self.write("DELETE FROM quartzite_jobs WHERE job_id = ?", [row.id])?;
        self.write("DELETE FROM quartzite_saved_states WHERE owner_id = ?", [-row.id])?;
        self.write(
            "UPDATE quartzite_pending_runs SET hold = 4 WHERE job_group = ? AND job_name = ?",
            key,
        )
        .map(drop)
    }

    fn calendar_rules(&mut self, name: Option<&str>) -> Result<Vec<(String, String)>> {
        let sql = match name {
            Some(_) => {
                "SELECT calendar_name, excludes FROM quartzite_calendars WHERE calendar_name = ? ORDER BY rowid"
            }
            None => "SELECT calendar_name, excludes FROM quartzite_calendars ORDER BY rowid",
        };
        self.rows(sql, params_from_iter(name), |mut cells| (cells.string(), cells.string()))
    }

    fn put_calendar(&mut self, name: &str, rules: &[String], now: i64) -> Result<usize> {
        self.write("DELETE FROM quartzite_calendars WHERE calendar_name = ?", [name])?;
        let sql = "INSERT INTO quartzite_calendars (calendar_name, excludes) VALUES (?, ?)";
        self.write_each(sql, rules, |statement, rule| statement.execute([name, rule]))?;
        self.write(
            "UPDATE quartzite_triggers SET edit = max(edit, 2), edit_time = CASE WHEN edit >= 2 THEN edit_time ELSE ?2 END
             WHERE calendar_name = ?1 AND NOT retired",
            params![name, now],
        )
    }

    fn pause(&mut self, scope: &Scope) -> Result<usize> {
        let (condition, params) = condition(scope);
        let finished = match scope.entry() {
            Some(_) => {
                "AND (trigger_state <> 'COMPLETE' OR edit >= 2 OR next_fire_time IS NOT NULL)"
            }
            None => "",
        };
        let sql = format!(
            "UPDATE OR FAIL quartzite_triggers
             SET revision = revision + 1, trigger_state = CASE trigger_state WHEN 'BLOCKED' THEN 'PAUSED_BLOCKED' ELSE 'PAUSED' END
             WHERE {condition} AND trigger_state <> 'PAUSED' AND trigger_state <> 'PAUSED_BLOCKED' {finished}"
        );
        let changed = self.write(&sql, params_from_iter(params))?;
        if let Some(entry) = scope.entry() {
            self.write(
                "INSERT INTO quartzite_pauses (scope, name) SELECT ?1, ?2
                 WHERE NOT EXISTS (SELECT 1 FROM quartzite_pauses WHERE scope = ?1 AND name IS ?2)",
                entry,
            )?;
        }
        Ok(changed)
    }

    fn resume(&mut self, scope: &Scope) -> Result<usize> {
        let (condition, params) = condition(scope);
        let sql = format!(
            "UPDATE OR FAIL quartzite_triggers
             SET revision = revision + 1, trigger_state = 'WAITING',
                 edit = max(edit, next_fire_time IS NULL OR error IS NOT NULL OR serial_job IS NOT NULL
                     OR (firings > 0 AND EXISTS (SELECT 1 FROM quartzite_pending_runs p
                                                 WHERE p.trigger_id = quartzite_triggers.trigger_id AND hold = 2)))
             WHERE {condition} AND (+trigger_state = 'PAUSED' OR +trigger_state = 'PAUSED_BLOCKED')"
        );
        let changed = self.write(&sql, params_from_iter(params))?;
        if let Some(entry) = scope.entry() {
            self.write(
                "DELETE FROM quartzite_pauses WHERE ?1 = 'all' OR (scope = ?1 AND name = ?2)",
                entry,
            )?;
            self.write(RELEASE_CHAINED, [])?;
        }
        Ok(changed)
    }

    fn pauses(&mut self) -> Result<Vec<Scope>> {
        let sql = "SELECT scope, name FROM quartzite_pauses ORDER BY scope, name";
        self.rows(sql, [], |mut cells| Scope::from_entry(&cells.text(), cells.string()))
    }

    fn has_pause(&mut self, trigger_group: Option<&str>, job_group: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM quartzite_pauses WHERE scope = 'all'
                   UNION ALL SELECT 1 FROM quartzite_pauses WHERE scope = 'trigger_group' AND name = ?
                   UNION ALL SELECT 1 FROM quartzite_pauses WHERE scope = 'job_group' AND name = ?";
        self.exists(sql, (trigger_group, job_group))
    }

    fn note(&mut self, name: &str) -> Result<Option<String>> {
        Ok(self
            .rows("SELECT value FROM quartzite_meta WHERE name = ?", [name], |mut cells| {
                cells.string()
            })?
            .pop())
    }

    fn put_note(&mut self, name: &str, value: &str) -> Result<()> {
        self.write(
            "INSERT OR REPLACE INTO quartzite_meta (name, value) VALUES (?, ?)",
            [name, value],
        )
        .map(drop)
    }
}
