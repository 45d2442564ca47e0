//! The public call that prunes a store.

use crate::Result;
use crate::store::JobStore;
use crate::store::rules::upkeep::prune::Passes;
use crate::store::rules::upkeep::{prune, retention};

impl JobStore {
    /// Prunes all that has expired, in small transactions, and returns how many runs and triggers
    /// it deleted. A running scheduler does this by itself; see
    /// [`StoreOptions::keep_history`](crate::StoreOptions::keep_history).
    pub fn prune(&self) -> Result<usize> {
        self.write(retention::store)?;
        let mut total = 0;
        for mut passes in Passes::complete() {
            while passes.is_under_way() {
                let (next, deleted) = self.write(|txn| prune::step(txn, passes))?;
                (passes, total) = (next, total + deleted);
            }
        }
        Ok(total)
    }
}
