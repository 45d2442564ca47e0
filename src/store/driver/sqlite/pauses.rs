//! Statements on pauses.

use super::connection::tx::SqliteTx;
use crate::Result;
use crate::model::Scope;
use crate::rusqlite::params_from_iter;
use crate::store::driver::pauses::Pauses;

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

pub(super) const RELEASE_CHAINED: &str = "UPDATE quartzite_pending_runs SET wait_reason = 'none' WHERE trigger_id IS NULL AND wait_reason = 'pause'";

impl Pauses for SqliteTx<'_> {
    fn pause(&mut self, scope: &Scope) -> Result<usize> {
        let (condition, params) = condition(scope);
        let finished = match scope.entry() {
            Some(_) => {
                "AND (trigger_state <> 'COMPLETE' OR edit <> 'check' OR next_fire_time IS NOT NULL)"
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
                 edit = coalesce(edit, CASE WHEN next_fire_time IS NULL OR error IS NOT NULL OR serial_job IS NOT NULL
                     OR (firings > 0 AND EXISTS (SELECT 1 FROM quartzite_pending_runs p
                                                 WHERE p.trigger_id = quartzite_triggers.trigger_id AND wait_reason = 'pause'))
                     THEN 'check' END)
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
}
