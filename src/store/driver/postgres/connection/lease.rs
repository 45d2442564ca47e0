//! Keeps an instance alive. It renews a lease on a connection of its own, which also listens for
//! changes.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use r2d2::ManageConnection;

use super::connector::Connector;
use super::link::Link as _;
use super::pipeline::Connection;
use super::watch::Watch;
use crate::store::driver::database::{OnLapse, Presence};
use crate::{Error, Result};

/// The longest that either thread goes without looking up.
const TICK: Duration = Duration::from_millis(100);

/// How long this handle's leases are, and what it has seen of everyone's.
pub(crate) struct Leases {
    pub length: Duration,
    pub watch: Arc<Watch>,
}

pub(super) struct Lease(Arc<Shared>);

struct Shared {
    instance: String,
    length: Duration,
    /// When the last renewal that succeeded was sent; none once the lease has been given up.
    renewed: Mutex<Option<Instant>>,
    /// When it was last renewed after a lapse.
    came_back: Mutex<Option<Instant>>,
    ended: Condvar,
    heard: Arc<AtomicU64>,
    watch: Arc<Watch>,
}

impl Lease {
    pub(super) fn start(
        connector: &Connector,
        leases: &Leases,
        instance: &str,
        on_lapse: OnLapse,
    ) -> Result<Self> {
        let lease = Self(Arc::new(Shared {
            instance: instance.to_owned(),
            length: leases.length,
            renewed: Mutex::new(Some(Instant::now())),
            came_back: Mutex::default(),
            ended: Condvar::new(),
            heard: connector.heard.clone(),
            watch: leases.watch.clone(),
        }));
        let (renewer, watchdog, connector) = (lease.0.clone(), lease.0.clone(), connector.clone());
        let thread = |name: &str| std::thread::Builder::new().name(name.into());
        // Two threads, because the one that talks to the server can hang for as long as that does.
        (thread("quartzite-lease").spawn(move || renewer.keep_renewing(&connector)))
            .and_then(|_| {
                thread("quartzite-lapse").spawn(move || watchdog.report_lapses(&on_lapse))
            })
            .map_err(|error| {
                Error::System(format!("cannot start the threads that keep a lease: {error}"))
            })?;
        Ok(lease)
    }
}

impl Presence for Lease {
    fn keep_up(&self) -> Result<()> {
        Ok(())
    }

    fn has_lapsed(&self) -> bool {
        self.0.has_lapsed()
    }

    fn may_judge_others(&self) -> bool {
        !self.0.has_lapsed()
            && self.0.came_back.lock().is_none_or(|time| time.elapsed() > self.0.length)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        *self.0.renewed.lock() = None;
        self.0.ended.notify_all();
    }
}

impl Shared {
    /// The last third of the lease is left for runs to stop in.
    fn has_lapsed(&self) -> bool {
        self.renewed.lock().is_some_and(|renewed| renewed.elapsed() > self.length * 2 / 3)
    }

    /// Sleeps for a tick. False if the lease has been given up.
    fn rest(&self) -> bool {
        let mut renewed = self.renewed.lock();
        self.ended.wait_while_for(&mut renewed, |renewed| renewed.is_some(), TICK);
        renewed.is_some()
    }

    fn report_lapses(&self, on_lapse: &OnLapse) {
        let mut had_lapsed = false;
        while self.rest() {
            let lapsed = self.has_lapsed();
            if lapsed && !had_lapsed {
                tracing::warn!(
                    instance = self.instance,
                    "cannot renew the lease; stopping this instance's runs until it can"
                );
            }
            if lapsed {
                on_lapse();
            }
            had_lapsed = lapsed;
        }
    }

    fn keep_renewing(&self, connector: &Connector) {
        while let Err(error) =
            connector.connect().and_then(|mut connection| self.renew_and_listen(&mut connection))
        {
            tracing::debug!(%error, "the lease's connection failed");
            if !self.rest() {
                return;
            }
        }
    }

    /// Returns the time from which the new lease counts.
    fn renew(&self, connection: &mut Connection) -> Result<Instant> {
        let sent = Instant::now();
        let sql = "UPDATE quartzite_instances SET renewed_time = quartzite_millis(clock_timestamp()) WHERE instance = $1 RETURNING 1";
        let is_forgotten = connection.query(sql, &[&self.instance])?.is_empty();
        let had_lapsed = self.has_lapsed();
        if had_lapsed {
            *self.came_back.lock() = Some(Instant::now());
        }
        self.renewed.lock().iter_mut().for_each(|renewed| *renewed = sent);
        // This calls for a turn, which registers the instance again if need be.
        self.heard.fetch_add((is_forgotten || had_lapsed).into(), Ordering::Relaxed);
        Ok(sent)
    }

    /// Returns when the lease has been given up.
    fn renew_and_listen(&self, connection: &mut Connection) -> Result<()> {
        // Some poolers refuse this, and the slow poll then does without.
        connection.batch("LISTEN quartzite").ok();
        let mut renewed = self.renew(connection)?;
        // Whatever was announced while nobody listened has been missed.
        self.heard.fetch_add(1, Ordering::Relaxed);
        while self.renewed.lock().is_some() {
            // After a step of the server's clock, a new time is what those who look only once go by.
            if renewed.elapsed() >= self.length / 6
                || self.watch.has_seemed_stale_since(&self.instance, renewed)
            {
                renewed = self.renew(connection)?;
            }
            connection.listen(TICK);
            if connection.is_broken() {
                return Err(Error::Database("the server closed the connection".into()));
            }
        }
        connection
            .query(
                "UPDATE quartzite_instances SET renewed_time = 0 WHERE instance = $1",
                &[&self.instance],
            )
            .map(drop)
    }
}
