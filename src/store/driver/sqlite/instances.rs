//! Statements on instances.

use super::connection::tx::SqliteTx;
use crate::Result;
use crate::clock::instant;
use crate::model::InstanceInfo;
use crate::rusqlite::params;
use crate::store::driver::instances::Instances;

impl Instances for SqliteTx<'_> {
    fn instances(&mut self) -> Result<Vec<(InstanceInfo, bool)>> {
        let sql = "SELECT instance, handlers, started_time FROM quartzite_instances
                   UNION ALL
                   SELECT DISTINCT instance, '[]', 0 FROM quartzite_running_runs
                   WHERE instance NOT IN (SELECT instance FROM quartzite_instances)";
        self.rows(sql, [], |mut cells| {
            let id = cells.string();
            let alive = self.liveness.is_alive(&id);
            let handlers = serde_json::from_str(&cells.text()).unwrap_or_default();
            (InstanceInfo { id, handlers, started_time: instant(cells.int()) }, alive)
        })
    }

    fn is_registered(&mut self, instance: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM quartzite_instances WHERE instance = ?", [instance])
    }

    fn insert_instance(&mut self, instance: &InstanceInfo) -> Result<()> {
        let handlers = serde_json::Value::from(instance.handlers.as_slice()).to_string();
        let sql = "INSERT INTO quartzite_instances (instance, handlers, started_time, format) VALUES (?, ?, ?, 2)";
        self.write(sql, params![instance.id, handlers, instance.started_time.timestamp_millis()])
            .map(drop)
    }

    fn delete_dead_instance(&mut self, instance: &str) -> Result<bool> {
        if self.liveness.is_alive(instance) {
            return Ok(false);
        }
        self.delete_instance(instance)?;
        self.liveness.forget(instance);
        Ok(true)
    }

    fn delete_instance(&mut self, instance: &str) -> Result<()> {
        self.write("DELETE FROM quartzite_instances WHERE instance = ?", [instance]).map(drop)
    }
}
