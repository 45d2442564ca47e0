//! How many more runs each queue's limits allow.
//!
//! Nothing is counted up and down. The runs that are going are counted in the transaction that starts
//! another, under the lock of the queue's row, so a crash or a cancelled run cannot leak a slot.

use std::collections::HashMap;
use std::sync::Arc;

use crate::Result;
use crate::clock::instant;
use crate::model::{Obstacle, Queue, Rate};
use crate::store::driver::queues::{QueueRow, RecentStarts};
use crate::store::rules::quota::Quota;
use crate::store::rules::txn::Txn;

/// A start reaches its handler a little after its transaction's time, and not always equally soon. A
/// window is lengthened by this much, or by a fiftieth if that is less, so that handlers keep the rate too.
const JITTER_MS: i64 = 25;
/// Starts that lie further in the future than this were noted by a clock that has been set back.
const FUTURE_MS: i64 = 5000;
/// How soon to look again at a queue that another instance has locked, or whose slots it holds. On
/// PostgreSQL nobody announces the end of either.
const LOCKED_MS: i64 = 2;
const HELD_ELSEWHERE_MS: i64 = 25;

/// Reads the limits of the queues that are about to be asked for, and what has been used of them.
pub(crate) fn load<'q>(
    txn: &mut Txn<'_>,
    instance: &str,
    queues: impl IntoIterator<Item = &'q Arc<str>>,
) -> Result<()> {
    let mut wanted = Vec::new();
    for queue in queues {
        if !txn.quotas.contains_key(queue) {
            txn.quotas.insert(queue.clone(), None);
            wanted.push(&**queue);
        }
    }
    let rows = txn.tx.limits(&wanted)?;
    let mut running: HashMap<String, (usize, bool)> = HashMap::new();
    if rows.iter().any(|row| row.queue.max_running.is_some() && !row.is_locked) {
        for count in txn.tx.running_counts()? {
            let (runs, elsewhere) = running.entry(count.queue).or_default();
            (*runs, *elsewhere) = (*runs + count.runs, *elsewhere || count.instance != instance);
        }
    }
    for QueueRow { queue, is_locked, .. } in rows {
        let (going, is_held_elsewhere) = running.get(&queue.name).copied().unwrap_or_default();
        let recent = match queue.rate.filter(|_| !is_locked) {
            Some(rate) => {
                let [after, until] = window(txn, rate);
                txn.tx.recent_starts(&queue.name, after, until)?
            }
            None => RecentStarts::default(),
        };
        let name = queue.name.as_str().into();
        txn.quotas.insert(
            name,
            Some(Quota { queue, is_locked, going, is_held_elsewhere, recent, unsaved: 0 }),
        );
    }
    Ok(())
}

fn window_length(txn: &Txn<'_>, rate: Rate) -> i64 {
    let jitter = if txn.settings.time.is_injected() { 0 } else { JITTER_MS.min(rate.window / 50) };
    rate.window + jitter
}

/// The starts that count are after the first of these times, and up to the second.
fn window(txn: &Txn<'_>, rate: Rate) -> [i64; 2] {
    [txn.now - window_length(txn, rate), txn.now + FUTURE_MS]
}

fn of<'t>(txn: &'t Txn<'_>, queue: &str) -> Option<&'t Quota> {
    txn.quotas.get(queue)?.as_ref()
}

/// How many more runs of a queue that has been loaded may start now.
pub(crate) fn left(txn: &Txn<'_>, queue: &str) -> usize {
    of(txn, queue).map_or(usize::MAX, |quota| {
        if quota.is_locked { 0 } else { quota.free_slots().min(quota.free_starts()) }
    })
}

/// Whether a queue that has been loaded has a limit, and has been using it.
pub(crate) fn is_limited_and_moving(txn: &Txn<'_>, queue: &str) -> bool {
    of(txn, queue).is_some_and(|quota| {
        (quota.queue.max_running.is_some() && quota.going > 0) || quota.recent.first.is_some()
    })
}

/// Counts a run that is about to be started.
pub(crate) fn take(txn: &mut Txn<'_>, queue: &str) {
    if let Some(Some(quota)) = txn.quotas.get_mut(queue) {
        (quota.going, quota.unsaved) = (quota.going + 1, quota.unsaved + 1);
    }
}

/// Notes the starts that have been counted in these queues, where they have a rate.
pub(crate) fn save<'q>(txn: &mut Txn<'_>, queues: impl IntoIterator<Item = &'q str>) -> Result<()> {
    for queue in queues {
        let Some(Quota {
            queue: Queue { rate: Some(rate), .. },
            recent,
            unsaved: unsaved @ 1..,
            ..
        }) = of(txn, queue)
        else {
            continue;
        };
        // Another instance may have read the clock later, and committed sooner.
        let time = recent.latest_time.map_or(txn.now, |latest| latest.max(txn.now));
        let numbers = recent.next_number..recent.next_number + *unsaved as i64;
        let recent = RecentStarts {
            next_number: numbers.end,
            latest_time: Some(time),
            first: recent.first.or(Some((numbers.start, time))),
        };
        txn.tx.note_starts(queue, time, numbers, window(txn, *rate))?;
        if let Some(Some(quota)) = txn.quotas.get_mut(queue) {
            (quota.recent, quota.unsaved) = (recent, 0);
        }
    }
    Ok(())
}

/// The limit that a queue which has been loaded is at, if any.
pub(crate) fn obstacle(txn: &Txn<'_>, queue: &str) -> Option<Obstacle> {
    let quota = of(txn, queue)?;
    match quota.queue {
        Queue { max_running: Some(max_running), .. } if quota.free_slots() == 0 => {
            Some(Obstacle::QueueFull { queue: queue.into(), max_running })
        }
        Queue { rate: Some(rate), .. } if quota.free_starts() == 0 => {
            let first = quota.recent.first.map_or(txn.now, |(_, time)| time);
            Some(Obstacle::RateLimit {
                queue: queue.into(),
                rate,
                until: instant(first + window_length(txn, rate)),
            })
        }
        _ => None,
    }
}

/// When to look again at a queue that has nothing left. None if the end of one of this instance's own
/// runs is what will free it.
pub(crate) fn reopens_at(txn: &Txn<'_>, queue: &str) -> Option<i64> {
    let quota = of(txn, queue)?;
    // An injected clock need not move by itself, and whoever moves it has each scheduler look again.
    let after =
        |millis| if txn.settings.time.is_injected() { None } else { Some(txn.now + millis) };
    match obstacle(txn, queue) {
        _ if quota.is_locked => after(LOCKED_MS).or(Some(txn.now)),
        Some(Obstacle::RateLimit { until, .. }) => Some(until.timestamp_millis()),
        _ => after(HELD_ELSEWHERE_MS).filter(|_| quota.is_held_elsewhere),
    }
}
