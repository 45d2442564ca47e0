//! Judges other instances' leases by this process's monotonic clock, which no step of the server's
//! clock or the host's can move.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Which renewal of a lease is the latest. Its times are only ever compared for equality. A restart
/// of the server counts as a renewal, which gives every instance a whole lease in which to come back.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Renewal {
    pub renewed_time: i64,
    pub server_start_time: i64,
}

/// One look at one instance's lease.
pub(crate) struct Look {
    pub renewal: Renewal,
    pub lease: Duration,
    /// Whether the server's clock puts the renewal within the last lease.
    pub seems_fresh: bool,
}

struct Sighting {
    look: Look,
    /// The renewal was made before this, when it was first seen.
    first_seen: Instant,
    /// And it was made after this, when the one before it was last seen.
    made_after: Option<Instant>,
    last_seen: Instant,
}

impl Sighting {
    fn has_expired(&self) -> bool {
        self.first_seen.elapsed() >= self.look.lease
    }

    /// The server's clock settles only what has not been watched for long enough.
    fn seems_alive(&self) -> bool {
        let was_seen_to_renew = self.made_after.is_some_and(|at| at.elapsed() < self.look.lease);
        was_seen_to_renew || (self.look.seems_fresh && !self.has_expired())
    }
}

/// What one handle of a store has seen of each lease.
#[derive(Default)]
pub(crate) struct Watch(Mutex<HashMap<String, Sighting>>);

impl Watch {
    /// Records a look at every lease that is held, and forgets the rest.
    pub(crate) fn record(&self, looks: impl Iterator<Item = (String, Look)>) {
        let (mut sightings, now) = (self.0.lock(), Instant::now());
        let earlier = std::mem::take(&mut *sightings);
        sightings.extend(looks.map(|(instance, look)| {
            let (first_seen, made_after) = match earlier.get(&instance) {
                Some(old) if old.look.renewal == look.renewal => (old.first_seen, old.made_after),
                old => (now, old.map(|old| old.last_seen)),
            };
            (instance, Sighting { look, first_seen, made_after, last_seen: now })
        }));
    }

    /// The best answer for a report. It is never the ground for taking over an instance's runs.
    pub(crate) fn seems_alive(&self, instance: &str) -> bool {
        self.0.lock().get(instance).is_some_and(Sighting::seems_alive)
    }

    /// The renewal that was last seen, and whether it has stood unchanged for a whole lease.
    pub(crate) fn latest(&self, instance: &str) -> Option<(Renewal, bool)> {
        self.0.lock().get(instance).map(|seen| (seen.look.renewal, seen.has_expired()))
    }

    /// Whether a look since `time` found that the server's clock makes the lease seem over.
    pub(super) fn has_seemed_stale_since(&self, instance: &str, time: Instant) -> bool {
        self.0
            .lock()
            .get(instance)
            .is_some_and(|seen| !seen.look.seems_fresh && seen.last_seen > time)
    }
}
