//! The rows of registered instances.

use serde_json::Value;

use super::cells::Cells;
use crate::Result;
use crate::clock::instant;
use crate::model::InstanceInfo;

pub(crate) trait Instances {
    /// Every instance that is registered or has a run going, and whether it is alive.
    fn instances(&mut self) -> Result<Vec<(InstanceInfo, bool)>>;
    /// In a write transaction this first waits for the instance's last one to end, which may still
    /// be committing although its connection is gone.
    fn is_registered(&mut self, instance: &str) -> Result<bool>;
    fn insert_instance(&mut self, instance: &InstanceInfo) -> Result<()>;
    /// Removes an instance that is dead. False if it is alive after all.
    fn delete_dead_instance(&mut self, instance: &str) -> Result<bool>;
    fn delete_instance(&mut self, instance: &str) -> Result<()>;
}

/// Reads `instance`, `handlers`, `started_time`, `queues` and `workers`.
pub(super) fn instance_info(cells: &mut Cells<'_>) -> InstanceInfo {
    InstanceInfo {
        id: cells.string(),
        handlers: serde_json::from_str(&cells.text()).unwrap_or_default(),
        started_time: instant(cells.int()),
        queues: serde_json::from_str(&cells.text()).ok(),
        workers: cells.optional_number(),
    }
}

/// The `handlers`, `queues` and `workers` cells.
pub(super) fn instance_cells(instance: &InstanceInfo) -> (String, Option<String>, Option<i64>) {
    let list = |names: &[String]| Value::from(names).to_string();
    (
        list(&instance.handlers),
        instance.queues.as_deref().map(list),
        instance.workers.map(|count| count as i64),
    )
}
