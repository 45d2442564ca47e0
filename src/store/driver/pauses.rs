//! Pauses of triggers, and the rows of standing pauses.

use crate::Result;
use crate::model::Scope;

/// Statements on pauses.
pub(crate) trait Pauses {
    /// Pauses the scope's triggers, and enters a standing pause. Returns how many changed.
    fn pause(&mut self, scope: &Scope) -> Result<usize>;

    /// Sets the scope's paused triggers to `WAITING`, marking for a check any that may belong in
    /// another state or have runs that the pause holds. Removes its standing pause. Returns how many changed.
    fn resume(&mut self, scope: &Scope) -> Result<usize>;

    fn pauses(&mut self) -> Result<Vec<Scope>>;

    /// Whether a standing pause covers either group. No new one can commit before this transaction.
    fn has_pause(&mut self, trigger_group: Option<&str>, job_group: &str) -> Result<bool>;

    /// False if `has_pause` would have to wait for another transaction.
    fn can_read_pauses(&mut self) -> Result<bool> {
        Ok(true)
    }
}
