//! The public calls that prune a store, and give its free space back.

use crate::Result;
use crate::store::JobStore;
use crate::store::rules::upkeep::prune::Passes;
use crate::store::rules::upkeep::{prune, retention};

impl JobStore {
    /// Prunes all that has expired, in small transactions, and returns how many runs and triggers
    /// it deleted. A running scheduler does this by itself; see
    /// [`StoreOptions::keep_history`](crate::StoreOptions::keep_history). Unlike a scheduler, this
    /// believes the clock at once, however far it has leapt.
    pub fn prune(&self) -> Result<usize> {
        // The recorded size is wrong if someone has deleted runs by hand.
        let error = self.read(|txn| Ok(txn.tx.measure_history()?.minus(txn.tx.history_size()?)))?;
        self.write(|txn| {
            txn.tx.add_to_history_size(error)?;
            retention::store(txn)
        })?;
        let (mut passes, mut total) = (Passes::complete(), 0);
        while passes.is_under_way() {
            let (next, deleted) = self.write(|txn| prune::step(txn, passes))?;
            (passes, total) = (next, total + deleted);
        }
        Ok(total)
    }

    /// Gives the space that pruning has freed back to the file system, and returns how many bytes
    /// that was. Otherwise the database uses that space again, but never shrinks.
    ///
    /// It rewrites the SQLite file, or PostgreSQL's table of finished runs, and needs room for a copy
    /// of what is left. Schedulers may be running: they wait meanwhile, and lose nothing.
    ///
    /// # Errors
    /// On PostgreSQL, if this role does not own the tables.
    pub fn compact(&self) -> Result<u64> {
        self.inner.database.compact(self.inner.busy_timeout)
    }
}
