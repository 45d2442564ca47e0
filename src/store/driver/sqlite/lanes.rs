//! Statements on the runs of a lane.

use super::connection::tx::{SqliteTx, visit};
use super::runs::{any_pending, parts};
use crate::Result;
use crate::store::driver::cells::Cells;
use crate::store::driver::lanes::{Lane, Lanes, Usage, release_firing, release_next};
use crate::store::driver::trigger_row::TriggerRef;

/// The earliest due time under each wait reason that blocks a lane, and whether anything is pending.
pub(super) const PENDING_OF_TRIGGER: &str = "
    SELECT (SELECT min(due_time) FROM quartzite_pending_runs WHERE trigger_id = ?1 AND wait_reason = 'none'),
           (SELECT min(due_time) FROM quartzite_pending_runs WHERE trigger_id = ?1 AND wait_reason = 'turn'),
           (SELECT min(due_time) FROM quartzite_pending_runs WHERE trigger_id = ?1 AND wait_reason = 'idle_instance')
    FROM quartzite_pending_runs WHERE trigger_id = ?1 LIMIT 1";

pub(super) const PENDING_OF_JOB: &str = "
    SELECT (SELECT min(due_time) FROM quartzite_pending_runs WHERE job_group = ?1 AND job_name = ?2 AND wait_reason = 'none'),
           (SELECT min(due_time) FROM quartzite_pending_runs WHERE job_group = ?1 AND job_name = ?2 AND wait_reason = 'turn'),
           (SELECT min(due_time) FROM quartzite_pending_runs WHERE job_group = ?1 AND job_name = ?2 AND wait_reason = 'idle_instance')
    FROM quartzite_pending_runs WHERE job_group = ?1 AND job_name = ?2 LIMIT 1";

impl Lanes for SqliteTx<'_> {
    fn usage(&mut self, lanes: &[Lane]) -> Result<Vec<Usage>> {
        let mut usage = vec![Usage::default(); lanes.len()];
        if lanes.is_empty() {
            return Ok(usage);
        }
        note_running(self, lanes, &mut usage)?;
        if any_pending(self)? {
            let (mut of_trigger, mut of_job) =
                (self.prepare(PENDING_OF_TRIGGER)?, self.prepare(PENDING_OF_JOB)?);
            for (lane, usage) in lanes.iter().zip(&mut usage) {
                let note = |mut cells: Cells<'_>| {
                    usage.pending = true;
                    usage.ready_at = (0..3).filter_map(|_| cells.optional_int()).min();
                };
                match lane {
                    Lane::Trigger(trigger) => visit(&mut of_trigger, [trigger.id], note)?,
                    Lane::Job(key) => visit(&mut of_job, parts(key), note)?,
                }
            }
        }
        Ok(usage)
    }

    fn release_paused(&mut self, trigger_ids: &[i64]) -> Result<()> {
        if trigger_ids.is_empty() || !any_pending(self)? {
            return Ok(());
        }
        let sql = "UPDATE quartzite_pending_runs SET wait_reason = 'none' WHERE trigger_id = ? AND wait_reason = 'pause'";
        self.write_each(sql, trigger_ids, |update, id| update.execute([id]))?;
        let sql = "UPDATE quartzite_pending_runs SET wait_reason = 'none' WHERE root_trigger = ? AND wait_reason = 'pause'";
        self.write_each(sql, trigger_ids, |update, id| update.execute([id]))
    }

    fn release_next(&mut self, lane: &Lane) -> Result<()> {
        match lane {
            Lane::Trigger(trigger) => self.write(release_next!("trigger_id = ?1"), [trigger.id]),
            Lane::Job(key) => {
                self.write(release_next!("job_group = ?1 AND job_name = ?2"), parts(key))
            }
        }
        .map(drop)
    }

    fn release_firing(&mut self, lane: &Lane, firing: i64) -> Result<()> {
        match lane {
            Lane::Trigger(trigger) => self
                .write(release_firing!("firing_id = ? AND trigger_id = ?"), [firing, trigger.id]),
            Lane::Job(key) => self.write(
                release_firing!("firing_id = ? AND job_group = ? AND job_name = ?"),
                (firing, key.group(), key.name()),
            ),
        }
        .map(drop)
    }
}

/// There are no more running rows than workers, so reading them all is cheaper than an index.
fn note_running(tx: &SqliteTx<'_>, lanes: &[Lane], usage: &mut [Usage]) -> Result<()> {
    let sorted = std::cell::LazyCell::new(|| {
        let (mut ids, mut triggers, mut jobs) = (Vec::new(), Vec::new(), Vec::new());
        for (position, lane) in lanes.iter().enumerate() {
            match lane {
                Lane::Job(key) => jobs.push(((key.name(), key.group()), position)),
                Lane::Trigger(TriggerRef { id, key }) => {
                    ids.push((*id, position));
                    triggers.push(((key.name(), key.group()), position));
                }
            }
        }
        ids.sort_unstable();
        triggers.sort_unstable();
        jobs.sort_unstable();
        (ids, triggers, jobs)
    });
    let sql = "SELECT firing_id, trigger_id, trigger_name, trigger_group, job_name, job_group FROM quartzite_running_runs";
    visit(&mut *tx.prepare(sql)?, [], |mut cells| {
        let (ids, triggers, jobs) = &*sorted;
        let firing = cells.int();
        let mut note = |position: usize| {
            usage[position].running = usage[position].running.with(firing);
        };
        positions(ids, cells.int()).for_each(&mut note);
        positions(triggers, (&cells.text(), &cells.text())).for_each(&mut note);
        if !jobs.is_empty() {
            positions(jobs, (&cells.text(), &cells.text())).for_each(&mut note);
        }
    })
}

/// The positions that a sorted list has for a key.
fn positions<K: Ord>(sorted: &[(K, usize)], key: K) -> impl Iterator<Item = usize> {
    let first = sorted.partition_point(|(other, _)| *other < key);
    sorted[first..]
        .iter()
        .take_while(move |(other, _)| *other == key)
        .map(|&(_, position)| position)
}
