//! Applies `when_busy` while no worker is free, or a queue is at its limit.

use std::collections::HashSet;

use super::request::Pool;
use super::{due_runs, due_triggers};
use crate::Result;
use crate::model::WhenBusy;
use crate::store::driver::lanes::Lane;
use crate::store::driver::pending::PickPending;
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::runs::started::Started;
use crate::store::rules::txn::Txn;

/// Applies `when_busy` to what has come due behind runs that are going. The search for due work
/// does that too, but only where it could start something.
pub(crate) fn busy_lanes(
    txn: &mut Txn<'_>,
    instance: &str,
    runs: &[&Started],
    pools: &[Pool<'_>],
) -> Result<Option<i64>> {
    let (mut ids, mut serial_jobs, mut contested) = (Vec::new(), Vec::new(), HashSet::new());
    for Started { run, job, .. } in runs {
        let Some(lane) = job.lane(run.trigger.as_ref()) else { continue };
        match &lane {
            Lane::Trigger(trigger) => ids.push(trigger.id),
            Lane::Job(_) => serial_jobs.push(job.id),
        }
        if job.job.when_busy != WhenBusy::Wait {
            contested.insert(lane);
        }
    }
    for lane in &contested {
        let rows = txn.tx.pending(PickPending::NewIn(lane))?;
        due_runs::claim(txn, rows, instance, 0)?;
    }
    for list in [&mut ids, &mut serial_jobs] {
        list.sort_unstable();
        list.dedup();
    }
    let mut rows = txn.tx.triggers(PickTriggers::Ids(&ids))?;
    for serial_job in serial_jobs {
        // A trigger that has changed jobs during its run is found both ways.
        let soonest = txn.tx.triggers(PickTriggers::SoonestOf { serial_job })?;
        rows.extend(soonest.into_iter().filter(|row| ids.binary_search(&row.id).is_err()));
    }
    let mut wake = None;
    for pool in pools {
        let mine = rows.extract_if(.., |row| {
            pool.runs(row) && row.is_free_for(instance) && row.next.is_some()
        });
        let (due, later): (Vec<_>, Vec<_>) = mine.partition(|row| row.next <= Some(txn.now));
        let again = due.first().map(|_| txn.now + 1);
        wake = later.iter().filter_map(|row| row.next).chain(again).chain(wake).min();
        due_triggers::fire(txn, due, instance, 0)?;
    }
    Ok(wake)
}
