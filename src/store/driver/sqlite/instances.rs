//! Statements on instances.

use super::connection::tx::SqliteTx;
use crate::Result;
use crate::model::InstanceInfo;
use crate::rusqlite::params;
use crate::store::driver::instances::{Instances, instance_cells, instance_info};

impl Instances for SqliteTx<'_> {
    fn instances(&mut self) -> Result<Vec<(InstanceInfo, bool)>> {
        let sql =
            "SELECT instance, handlers, started_time, queues, workers FROM quartzite_instances
                   UNION ALL
                   SELECT DISTINCT instance, '[]', 0, NULL, NULL FROM quartzite_running_runs
                   WHERE instance NOT IN (SELECT instance FROM quartzite_instances)";
        self.rows(sql, [], |mut cells| {
            let info = instance_info(&mut cells);
            let alive = self.liveness.is_alive(&info.id);
            (info, alive)
        })
    }

    fn is_registered(&mut self, instance: &str) -> Result<bool> {
        self.exists("SELECT 1 FROM quartzite_instances WHERE instance = ?", [instance])
    }

    fn insert_instance(&mut self, instance: &InstanceInfo) -> Result<()> {
        let (handlers, queues, workers) = instance_cells(instance);
        let sql = "INSERT INTO quartzite_instances (instance, handlers, started_time, queues, workers, format) VALUES (?, ?, ?, ?, ?, 2)";
        self.write(
            sql,
            params![
                instance.id,
                handlers,
                instance.started_time.timestamp_millis(),
                queues,
                workers
            ],
        )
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
