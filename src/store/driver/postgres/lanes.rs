//! Statements on the runs of a lane.

use super::connection::link::Params;
use super::connection::tx::{PgTx, arrays};
use crate::Result;
use crate::store::driver::cells::Cells;
use crate::store::driver::lanes::{Lane, Lanes, Occupant, Usage, release_firing, release_next};

/// For each lane: the lowest and highest firing that is running, whether anything is pending, and the earliest that blocks.
macro_rules! select_usage {
    ($running:literal, $pending:literal, $lanes:literal) => {
        concat!(
            "SELECT first_firing, last_firing, waiting, CASE WHEN waiting IS NOT NULL THEN
                    (SELECT min((SELECT due_time FROM quartzite_pending_runs WHERE ",
            $pending,
            " AND wait_reason = kind ORDER BY due_time LIMIT 1))
                     FROM (VALUES ('none'), ('turn'), ('idle_instance')) AS reasons (kind)) END
             FROM ",
            $lanes,
            " CROSS JOIN LATERAL (SELECT min(firing_id) AS first_firing, max(firing_id) AS last_firing FROM (",
            $running,
            ") runs) going
             LEFT JOIN LATERAL (SELECT wait_reason AS waiting FROM quartzite_pending_runs WHERE ",
            $pending,
            " ORDER BY wait_reason LIMIT 1) any_run ON true"
        )
    };
}

const TRIGGER_USAGE: &str = select_usage!(
    "SELECT firing_id FROM quartzite_running_runs WHERE trigger_id = id
     UNION ALL SELECT firing_id FROM quartzite_running_runs WHERE trigger_name = n AND trigger_group = g",
    "trigger_id = id",
    "unnest($1::BIGINT[], $2::TEXT[], $3::TEXT[]) AS lanes (id, g, n)"
);

const JOB_USAGE: &str = select_usage!(
    "SELECT firing_id FROM quartzite_running_runs WHERE job_name = n AND job_group = g",
    "job_group = g AND job_name = n",
    "unnest($1::TEXT[], $2::TEXT[]) AS lanes (g, n)"
);

/// Jobs share 1,024 locks, since the server has room for only a few thousand.
const LOCK_JOB_LANES: &str = "
    SELECT count(pg_advisory_xact_lock('quartzite_jobs'::regclass::oid::INTEGER, slot))
    FROM (SELECT DISTINCT hashtext(g || '.' || n) & 1023 AS slot FROM unnest($1::TEXT[], $2::TEXT[]) AS lanes (g, n) ORDER BY 1) slots";

impl Lanes for PgTx<'_> {
    fn usage(&mut self, lanes: &[Lane]) -> Result<Vec<Usage>> {
        let (mut triggers, mut jobs) = (Vec::new(), Vec::new());
        for lane in lanes {
            match lane {
                Lane::Trigger(trigger) => triggers.push(trigger),
                Lane::Job(key) => jobs.push(key),
            }
        }
        let job_keys: Params<'_> = arrays!(jobs, |key| [key.group(), key.name()]);
        // In a statement of its own, so that the next one sees what the last holder committed. An
        // application's transaction starts no run, and must not keep a job's lane for long.
        if self.may_write() && !self.is_lent && !jobs.is_empty() {
            self.link.send(LOCK_JOB_LANES, job_keys)?;
        }
        let read = |mut cells: Cells<'_>| Usage {
            running: [cells.optional_int(), cells.optional_int()]
                .into_iter()
                .flatten()
                .fold(Occupant::Nobody, Occupant::with),
            pending: cells.optional_text().is_some(),
            ready_at: cells.optional_int(),
        };
        let mut of_jobs = self.rows_for(&jobs, JOB_USAGE, job_keys, read)?.into_iter();
        let trigger_keys: Params<'_> =
            arrays!(triggers, |trigger| [trigger.id, trigger.key.group(), trigger.key.name()]);
        let mut of_triggers =
            self.rows_for(&triggers, TRIGGER_USAGE, trigger_keys, read)?.into_iter();
        let next = |lane: &Lane| {
            if matches!(lane, Lane::Job(_)) { of_jobs.next() } else { of_triggers.next() }
        };
        Ok(lanes.iter().filter_map(next).collect())
    }

    fn release_paused(&mut self, trigger_ids: &[i64]) -> Result<()> {
        if !trigger_ids.is_empty() {
            for sql in [
                "UPDATE quartzite_pending_runs SET wait_reason = 'none' WHERE trigger_id = ANY ($1) AND wait_reason = 'pause' RETURNING 1",
                "UPDATE quartzite_pending_runs SET wait_reason = 'none' WHERE root_trigger = ANY ($1) AND wait_reason = 'pause' RETURNING 1",
            ] {
                self.notifies |= self.write(sql, &[&trigger_ids])? > 0;
            }
        }
        Ok(())
    }

    fn release_next(&mut self, lane: &Lane) -> Result<()> {
        match lane {
            Lane::Trigger(trigger) => self.send(release_next!("trigger_id = $1"), &[&trigger.id]),
            Lane::Job(key) => self.send(
                release_next!("job_group = $1 AND job_name = $2"),
                &[&key.group(), &key.name()],
            ),
        }
    }

    fn release_firing(&mut self, lane: &Lane, firing: i64) -> Result<()> {
        match lane {
            Lane::Trigger(trigger) => self.send(
                release_firing!("firing_id = $1 AND trigger_id = $2"),
                &[&firing, &trigger.id],
            ),
            Lane::Job(key) => self.send(
                release_firing!("firing_id = $1 AND job_group = $2 AND job_name = $3"),
                &[&firing, &key.group(), &key.name()],
            ),
        }
    }
}
