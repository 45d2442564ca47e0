//! The rows of registered instances.

use crate::Result;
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
