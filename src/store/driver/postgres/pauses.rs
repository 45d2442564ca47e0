//! Statements on pauses.

use super::connection::tx::PgTx;
use crate::Result;
use crate::model::Scope;
use crate::store::driver::pauses::Pauses;

/// The arguments of `quartzite_pause` and `quartzite_resume`.
fn arguments(scope: &Scope) -> (&str, Option<&str>, Option<&str>) {
    match scope {
        Scope::Trigger(key) => ("trigger_group", Some(key.group()), Some(key.name())),
        Scope::Job(key) => ("job_group", Some(key.group()), Some(key.name())),
        Scope::TriggerGroup(group) => ("trigger_group", Some(group), None),
        Scope::JobGroup(group) => ("job_group", Some(group), None),
        Scope::All => ("all", None, None),
    }
}

impl Pauses for PgTx<'_> {
    fn pause(&mut self, scope: &Scope) -> Result<usize> {
        let (kind, group, name) = arguments(scope);
        let changed = self.write("SELECT quartzite_pause($1, $2, $3)", &[&kind, &group, &name])?;
        if name.is_none() {
            let sql = "INSERT INTO quartzite_pauses (scope, name) SELECT $1::TEXT, $2::TEXT
                       WHERE NOT EXISTS (SELECT 1 FROM quartzite_pauses WHERE scope = $1 AND name IS NOT DISTINCT FROM $2)";
            self.write(sql, &[&kind, &group])?;
        }
        Ok(changed)
    }

    fn resume(&mut self, scope: &Scope) -> Result<usize> {
        let (kind, group, name) = arguments(scope);
        self.notifies = true;
        self.write("SELECT quartzite_resume($1, $2, $3)", &[&kind, &group, &name])
    }

    fn pauses(&mut self) -> Result<Vec<Scope>> {
        let sql = "SELECT scope, name FROM quartzite_pauses ORDER BY scope, name";
        self.rows(sql, &[], |mut cells| Scope::from_entry(&cells.text(), cells.string()))
    }

    fn has_pause(&mut self, trigger_group: Option<&str>, job_group: &str) -> Result<bool> {
        Ok(self.int("SELECT quartzite_has_pause($1, $2)", &[&trigger_group, &job_group])?
            == Some(1))
    }

    fn can_read_pauses(&mut self) -> Result<bool> {
        let sql = "SELECT pg_try_advisory_xact_lock_shared('quartzite_pauses'::regclass::oid::INTEGER, 0)";
        Ok(self.int(sql, &[])? == Some(1))
    }
}
