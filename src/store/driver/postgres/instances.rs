//! Statements on instances.

use super::connection::tx::PgTx;
use crate::Result;
use crate::clock::{instant, millis};
use crate::model::InstanceInfo;
use crate::store::driver::instances::Instances;

/// A restart of the server gives every instance a whole lease in which to come back. After an outage
/// that leaves the start time as it was, `may_judge_others` does.
macro_rules! is_alive {
    () => {
        "(renewed_time > 0 AND greatest(renewed_time, quartzite_millis(pg_postmaster_start_time())) + lease_ms
              > quartzite_millis(clock_timestamp()))"
    };
}

impl Instances for PgTx<'_> {
    fn instances(&mut self) -> Result<Vec<(InstanceInfo, bool)>> {
        let sql = concat!(
            "SELECT instance, handlers, started_time, ",
            is_alive!(),
            " FROM quartzite_instances
             UNION ALL
             SELECT DISTINCT instance, '[]', 0, false FROM (SELECT instance FROM quartzite_running_runs ORDER BY run_id) runs
             WHERE instance NOT IN (SELECT instance FROM quartzite_instances)"
        );
        self.rows(sql, &[], |mut cells| {
            let (id, handlers) =
                (cells.string(), serde_json::from_str(&cells.text()).unwrap_or_default());
            (InstanceInfo { id, handlers, started_time: instant(cells.int()) }, cells.flag())
        })
    }

    fn is_registered(&mut self, instance: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM quartzite_instances WHERE instance = $1";
        let locking = "SELECT (SELECT 1 FROM quartzite_instances WHERE instance = $1)
                       FROM pg_advisory_xact_lock('quartzite_instances'::regclass::oid::INTEGER, hashtext($1))";
        Ok(self.int(if self.may_write() { locking } else { sql }, &[&instance])?.is_some())
    }

    fn insert_instance(&mut self, instance: &InstanceInfo) -> Result<()> {
        let handlers = serde_json::Value::from(instance.handlers.as_slice()).to_string();
        let sql = "INSERT INTO quartzite_instances (instance, handlers, started_time, lease_ms, renewed_time) VALUES ($1, $2, $3, $4, quartzite_millis(clock_timestamp())) ON CONFLICT DO NOTHING";
        self.write(
            sql,
            &[
                &instance.id,
                &handlers,
                &instance.started_time.timestamp_millis(),
                &millis(self.lease),
            ],
        )
        .map(drop)
    }

    fn delete_dead_instance(&mut self, instance: &str) -> Result<bool> {
        self.write(
            concat!("DELETE FROM quartzite_instances WHERE instance = $1 AND NOT ", is_alive!()),
            &[&instance],
        )?;
        self.notifies = true;
        Ok(!self.is_registered(instance)?)
    }

    fn delete_instance(&mut self, instance: &str) -> Result<()> {
        self.notifies = true;
        self.write("DELETE FROM quartzite_instances WHERE instance = $1", &[&instance]).map(drop)
    }
}
