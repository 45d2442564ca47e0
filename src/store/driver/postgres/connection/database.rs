//! Pools of connections, and how a transaction is run on them.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::connector::Connector;
use super::lease::{Lease, Leases};
use super::link::Link as _;
use super::logic::Inspections;
use super::pipeline::Connection;
use super::schema::check_format;
use super::tx::PgTx;
use crate::store::driver::database::{Access, Body, Database, OnLapse, Presence};
use crate::store::driver::format::{OpenMode, opened_read_only};
use crate::{Error, Result};

/// Under the server's usual `deadlock_timeout`, so that in a deadlock with a person's statement it
/// is always this side that gives way.
const LONGEST_LOCK_WAIT: Duration = Duration::from_millis(500);
/// The least that a call waits for a connection, which may have to be made first.
const CONNECTION_WAIT: Duration = Duration::from_millis(500);
/// Poolers drop notifications, and ordinary turns send none, so a change is assumed this often.
const SLOW_POLL: Duration = Duration::from_millis(500);

pub(crate) struct Postgres {
    pub(super) for_calls: r2d2::Pool<Connector>,
    /// Each scheduler uses one at a time, and calls that are waiting for locks cannot take it.
    pub(super) for_schedulers: r2d2::Pool<Connector>,
    pub(super) connector: Connector,
    pub(super) location: String,
    pub(super) store_id: String,
    pub(super) mode: OpenMode,
    pub(super) inspections: Inspections,
    pub(super) leases: Leases,
    pub(super) synchronous_commit: &'static str,
    pub(super) opened: Instant,
}

/// How an attempt at a transaction ended, if it is to be made again.
enum Again {
    WithTheRightToWrite,
    /// Nothing was committed, and the cause may pass.
    After(Error),
}

/// Reads may be anyone's listing, which is planned for its own filters.
const READ_SETTINGS: &str =
    "SELECT set_config('lock_timeout', $1, true), set_config('jit', 'off', true),
    set_config('plan_cache_mode', 'force_custom_plan', true)";

/// The tables swing between empty and huge faster than their statistics can follow, and every
/// statement of a turn has an index that is right for both. The last two settings keep a stopped
/// process from holding its row locks for longer than its lease.
const WRITE_SETTINGS: &str = "SELECT set_config('lock_timeout', $1, true), set_config('jit', 'off', true),
    set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
    set_config('enable_hashjoin', 'off', true), set_config('enable_mergejoin', 'off', true),
    set_config('enable_sort', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true),
    set_config('quartzite.own', 'on', true), set_config('synchronous_commit', $2, true),
    set_config('idle_in_transaction_session_timeout', $3, true), set_config('tcp_user_timeout', $3, true)";

impl Postgres {
    /// Every transaction goes on by reading the clock, so a failure here shows before any write.
    fn begin(&self, connection: &mut Connection, access: Access, wait: Duration) -> Result<()> {
        let (wait, lease) =
            (wait.as_millis().max(1).to_string(), self.leases.length.as_millis().to_string());
        if access == Access::Read {
            connection.send("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", &[])?;
            // Before the snapshot is taken: to an older one, a table that a migration has rewritten is empty.
            connection.send("LOCK TABLE quartzite_meta IN ACCESS SHARE MODE NOWAIT", &[])?;
            connection.send(READ_SETTINGS, &[&wait])
        } else {
            self.inspections.keep_if_due(connection)?;
            connection.send("BEGIN ISOLATION LEVEL READ COMMITTED", &[])?;
            connection.send(WRITE_SETTINGS, &[&wait, &self.synchronous_commit, &lease])
        }
    }

    fn attempt(
        &self,
        pool: &r2d2::Pool<Connector>,
        access: Access,
        deadline: Instant,
        body: Body<'_>,
    ) -> Result<Option<Again>> {
        let left = deadline.saturating_duration_since(Instant::now());
        let mut connection = match pool.get_timeout(left.max(CONNECTION_WAIT)) {
            Ok(connection) => connection,
            Err(error) => {
                let cause = self.connector.last_failure.lock().clone();
                return Ok(Some(Again::After(cause.unwrap_or(Error::Database(error.to_string())))));
            }
        };
        // Until the transaction has ended cleanly, a panic or a failure discards the connection.
        connection.suspect = true;
        let result = self.begin(&mut connection, access, left.min(LONGEST_LOCK_WAIT));
        let mut tx = PgTx::new(&mut *connection, access, &self.leases);
        let result = result.and_then(|()| body(&mut tx));
        let wants_to_write = tx.tried_to_write && access == Access::WriteIfNeeded;
        let commit = if tx.notifies { "NOTIFY quartzite; COMMIT" } else { "COMMIT" };
        let error = match result.map(|()| connection.batch(commit)) {
            Ok(Ok(())) => {
                connection.suspect = false;
                return Ok(None);
            }
            Ok(Err(error @ Error::Busy)) | Err(error) => error,
            // Nobody knows whether it has committed, so it is not tried again.
            Ok(Err(error)) => return Err(error),
        };
        connection.roll_back();
        match error {
            _ if wants_to_write => Ok(Some(Again::WithTheRightToWrite)),
            Error::Busy => Ok(Some(Again::After(error))),
            Error::Database(_) if connection.suspect => Ok(Some(Again::After(error))),
            // A newer format may lack what even the first statement names.
            Error::Database(_) => match check_format(&mut *connection) {
                Err(changed @ Error::FormatChanged { .. }) => Err(changed),
                _ => Err(error),
            },
            _ => Err(error),
        }
    }

    fn transact_from(
        &self,
        pool: &r2d2::Pool<Connector>,
        mut access: Access,
        patience: Duration,
        body: Body<'_>,
    ) -> Result<()> {
        if access != Access::Read && self.mode == OpenMode::ReadOnly {
            return Err(opened_read_only());
        }
        let deadline = Instant::now() + patience.min(Duration::from_secs(365 * 86_400));
        loop {
            match self.attempt(pool, access, deadline, body)? {
                None => return Ok(()),
                Some(Again::WithTheRightToWrite) => access = Access::Write,
                Some(Again::After(error)) if Instant::now() >= deadline => return Err(error),
                Some(Again::After(_)) => {
                    std::thread::sleep(Duration::from_micros(fastrand::u64(..2000)))
                }
            }
        }
    }
}

impl Database for Postgres {
    fn transact(&self, access: Access, patience: Duration, body: Body<'_>) -> Result<()> {
        self.transact_from(&self.for_calls, access, patience, body)
    }

    fn take_turn(&self, access: Access, patience: Duration, body: Body<'_>) -> Result<()> {
        self.transact_from(&self.for_schedulers, access, patience, body)
    }

    fn outside_changes(&self) -> Result<u64> {
        Ok(self.connector.heard.load(Ordering::Relaxed)
            + self.opened.elapsed().div_duration_f64(SLOW_POLL) as u64)
    }

    fn announce(&self, instance: &str, on_lapse: OnLapse) -> Result<Box<dyn Presence>> {
        Ok(Box::new(Lease::start(&self.connector, &self.leases, instance, on_lapse)?))
    }

    fn has_one_writer(&self) -> bool {
        false
    }

    fn compact(&self, patience: Duration) -> Result<u64> {
        // A connection of its own, so that no pooled one is left with its settings.
        super::compact::history(&mut r2d2::ManageConnection::connect(&self.connector)?, patience)
    }

    fn location(&self) -> String {
        self.location.clone()
    }
}
