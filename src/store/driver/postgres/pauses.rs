//! The lock on the standing pauses. The SQL logic takes the same one.

use super::connection::tx::PgTx;
use crate::Result;
use crate::store::driver::pauses::PauseLock;

macro_rules! advisory {
    ($function:literal) => {
        concat!("SELECT ", $function, "('quartzite_pauses'::regclass::oid::INTEGER, 0)")
    };
}

impl PauseLock for PgTx<'_> {
    fn lock_pauses(&mut self) -> Result<()> {
        self.any_pause = true;
        self.send(advisory!("pg_advisory_xact_lock"), &[])
    }

    /// An application's transaction may stay open for long, and must not hold up a pause. The rows
    /// that it writes are marked instead, for a scheduler to look at again.
    fn share_pauses(&mut self) -> Result<()> {
        if self.may_write() && !self.is_lent {
            self.link.send(advisory!("pg_advisory_xact_lock_shared"), &[])?;
        }
        Ok(())
    }

    fn try_share_pauses(&mut self) -> Result<bool> {
        Ok(self.is_lent || self.int(advisory!("pg_try_advisory_xact_lock_shared"), &[])? == Some(1))
    }

    fn may_have_pauses(&self) -> bool {
        self.any_pause
    }
}
