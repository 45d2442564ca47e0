//! Statements on instances.

use std::time::Duration;

use super::connection::tx::PgTx;
use super::connection::watch::{Look, Renewal};
use crate::Result;
use crate::clock::millis;
use crate::model::InstanceInfo;
use crate::store::driver::instances::{Instances, instance_cells, instance_info};

impl Instances for PgTx<'_> {
    fn instances(&mut self) -> Result<Vec<(InstanceInfo, bool)>> {
        // An instance that gives up its lease sets `renewed_time` to 0.
        let sql = "SELECT instance, handlers, started_time, queues, workers, nullif(renewed_time, 0), lease_ms,
                          quartzite_millis(pg_postmaster_start_time()), quartzite_millis(clock_timestamp())
                   FROM quartzite_instances
                   UNION ALL
                   SELECT DISTINCT instance, '[]', 0, NULL, NULL::BIGINT, NULL::BIGINT, 0, 0, 0 FROM (SELECT instance FROM quartzite_running_runs ORDER BY run_id) runs
                   WHERE instance NOT IN (SELECT instance FROM quartzite_instances)";
        let mut looks = Vec::new();
        let found = self.rows(sql, &[], |mut cells| {
            let info = instance_info(&mut cells);
            if let Some(renewed_time) = cells.optional_int() {
                let (lease, server_start_time, now) = (cells.int(), cells.int(), cells.int());
                // A time in the future was written before the clock stepped back, who knows when.
                let is_recent = |time| (0..lease).contains(&now.saturating_sub(time));
                let look = Look {
                    renewal: Renewal { renewed_time, server_start_time },
                    lease: Duration::from_millis(lease.unsigned_abs()),
                    seems_fresh: is_recent(renewed_time) || is_recent(server_start_time),
                };
                looks.push((info.id.clone(), look));
            }
            info
        })?;
        let watch = &self.leases.watch;
        watch.record(looks.into_iter());
        let judge = |info: InstanceInfo| {
            let seems_alive = watch.seems_alive(&info.id);
            (info, seems_alive)
        };
        Ok(found.into_iter().map(judge).collect())
    }

    fn is_registered(&mut self, instance: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM quartzite_instances WHERE instance = $1";
        let locking = "SELECT (SELECT 1 FROM quartzite_instances WHERE instance = $1)
                       FROM pg_advisory_xact_lock('quartzite_instances'::regclass::oid::INTEGER, hashtext($1))";
        Ok(self.int(if self.may_write() { locking } else { sql }, &[&instance])?.is_some())
    }

    fn insert_instance(&mut self, instance: &InstanceInfo) -> Result<()> {
        let (handlers, queues, workers) = instance_cells(instance);
        let sql = "INSERT INTO quartzite_instances (format, instance, handlers, started_time, lease_ms, queues, workers, renewed_time)
                   VALUES (2, $1, $2, $3, $4, $5, $6, quartzite_millis(clock_timestamp())) ON CONFLICT DO NOTHING";
        self.write(
            sql,
            &[
                &instance.id,
                &handlers,
                &instance.started_time.timestamp_millis(),
                &millis(self.leases.length),
                &queues,
                &workers,
            ],
        )
        .map(drop)
    }

    fn delete_dead_instance(&mut self, instance: &str) -> Result<bool> {
        let expired = match self.leases.watch.latest(instance) {
            Some((_, false)) => return Ok(false),
            latest => latest.map(|(renewal, _)| renewal),
        };
        // It may have renewed since it was last seen.
        let sql = "DELETE FROM quartzite_instances WHERE instance = $1
                   AND (renewed_time = 0 OR renewed_time = $2 AND quartzite_millis(pg_postmaster_start_time()) = $3)";
        let renewed_time = expired.map(|renewal| renewal.renewed_time);
        let server_start_time = expired.map(|renewal| renewal.server_start_time);
        self.write(sql, &[&instance, &renewed_time, &server_start_time])?;
        self.notifies = true;
        Ok(!self.is_registered(instance)?)
    }

    fn delete_instance(&mut self, instance: &str) -> Result<()> {
        self.notifies = true;
        self.write("DELETE FROM quartzite_instances WHERE instance = $1", &[&instance]).map(drop)
    }
}
