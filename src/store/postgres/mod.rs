//! The PostgreSQL driver: a pool of connections, row locks, and a lease for each instance.

mod bulk;
mod catalog;
mod history;
mod lease;
mod link;
mod open;
mod runs;
mod tls;
mod triggers;
mod tx;
mod url;
mod within;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use self::link::{Connector, Link};
use self::tx::PgTx;
use super::db::{Access, Body, Database, OnLapse, Presence};
use crate::{Error, Result};

/// Under the server's usual `deadlock_timeout`, so that in a deadlock with a person's statement it
/// is always this side that gives way.
const LONGEST_LOCK_WAIT: Duration = Duration::from_millis(500);
/// The least that a call waits for a connection, which may have to be made first.
const CONNECTION_WAIT: Duration = Duration::from_millis(500);
/// Poolers drop notifications, and ordinary turns send none, so a change is assumed this often.
const SLOW_POLL: Duration = Duration::from_millis(500);

pub(super) struct Postgres {
    pool: r2d2::Pool<Connector>,
    connector: Connector,
    location: String,
    store_id: String,
    lease: Duration,
    synchronous_commit: &'static str,
    /// Counts the notifications that instances on this store have heard.
    heard: Arc<AtomicU64>,
    opened: Instant,
}

/// How an attempt at a transaction ended, if it is to be made again.
enum Again {
    WithTheRightToWrite,
    /// Nothing was committed, and the cause may pass.
    After(Error),
}

impl Postgres {
    fn begin(&self, access: Access, lock_wait: Duration) -> String {
        // A stopped process must not keep its row locks for longer than its lease.
        let mut settings =
            vec![("lock_timeout", lock_wait.as_millis().max(1).to_string()), ("jit", "off".into())];
        if access == Access::Read {
            settings.push(("plan_cache_mode", "force_custom_plan".into()));
        } else {
            // These tables swing between empty and huge faster than their statistics can follow,
            // and every statement of a turn has an index that is right for both.
            let unwanted = [
                "enable_seqscan",
                "enable_bitmapscan",
                "enable_hashjoin",
                "enable_mergejoin",
                "enable_sort",
            ];
            settings.extend(unwanted.map(|name| (name, "off".into())));
            settings.extend([
                ("plan_cache_mode", "force_generic_plan".into()),
                ("quartzite.own", "on".into()),
                ("synchronous_commit", self.synchronous_commit.into()),
                ("idle_in_transaction_session_timeout", self.lease.as_millis().to_string()),
            ]);
        }
        let mode =
            if access == Access::Read { "REPEATABLE READ READ ONLY" } else { "READ COMMITTED" };
        let settings: String =
            settings.iter().map(|(name, value)| format!("SET LOCAL {name} = {value}; ")).collect();
        format!("BEGIN ISOLATION LEVEL {mode}; {settings}")
    }

    fn attempt(&self, access: Access, deadline: Instant, body: Body<'_>) -> Result<Option<Again>> {
        let left = deadline.saturating_duration_since(Instant::now());
        let mut connection = match self.pool.get_timeout(left.max(CONNECTION_WAIT)) {
            Ok(connection) => connection,
            Err(error) => return Ok(Some(Again::After(Error::Database(error.to_string())))),
        };
        // Until the transaction has ended cleanly, a panic or a failure discards the connection.
        connection.suspect = true;
        let result = connection.batch(&self.begin(access, left.min(LONGEST_LOCK_WAIT)));
        let mut tx = PgTx::new(&mut *connection, access, self.lease);
        let result = result.and_then(|()| body(&mut tx));
        let (wants_to_write, notifies) =
            (tx.tried_to_write && access == Access::WriteIfNeeded, tx.notifies);
        match result {
            Ok(()) => {
                // If this fails, nobody knows whether it has committed, so it is not tried again.
                connection.batch(if notifies { "NOTIFY quartzite; COMMIT" } else { "COMMIT" })?;
                connection.suspect = false;
                Ok(None)
            }
            Err(error) => {
                connection.suspect = connection.batch("ROLLBACK").is_err();
                match error {
                    _ if wants_to_write => Ok(Some(Again::WithTheRightToWrite)),
                    Error::Busy => Ok(Some(Again::After(error))),
                    Error::Database(_) if connection.suspect => Ok(Some(Again::After(error))),
                    _ => Err(error),
                }
            }
        }
    }
}

impl Database for Postgres {
    fn transact(&self, mut access: Access, patience: Duration, body: Body<'_>) -> Result<()> {
        let deadline = Instant::now() + patience.min(Duration::from_secs(365 * 86_400));
        loop {
            match self.attempt(access, deadline, body)? {
                None => return Ok(()),
                Some(Again::WithTheRightToWrite) => access = Access::Write,
                Some(Again::After(error)) if Instant::now() >= deadline => return Err(error),
                Some(Again::After(_)) => {
                    std::thread::sleep(Duration::from_micros(fastrand::u64(..2000)))
                }
            }
        }
    }

    fn outside_changes(&self) -> Result<u64> {
        Ok(self.heard.load(Ordering::Relaxed)
            + self.opened.elapsed().div_duration_f64(SLOW_POLL) as u64)
    }

    fn announce(&self, instance: &str, on_lapse: OnLapse) -> Result<Box<dyn Presence>> {
        Ok(Box::new(lease::Lease::start(self, instance, on_lapse)?))
    }

    fn has_one_writer(&self) -> bool {
        false
    }

    fn location(&self) -> String {
        self.location.clone()
    }
}
