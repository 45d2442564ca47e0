//! Copies a whole store into an empty one, on the same kind of database or another.

use serde_json::Value;

use super::JobStore;
use super::cells::{Cell, Cells};
use super::columns::identity;
use super::db::{Table, Tx};
use crate::{Error, Result};

const ROWS_AT_ONCE: usize = 2000;
/// A batch is cut short at this size, since one row can hold a megabyte of data.
const BYTES_AT_ONCE: usize = 4 << 20;

const TABLES: [Table; 9] = [
    Table {
        name: "quartzite_jobs",
        columns: "job_id, job_name, job_group, handler, job_data, description, concurrency, when_busy, recover, max_retries,
                  retry_delay_ms, timeout_ms, shards, shard_parameters, on_success, on_failure, declared",
    },
    Table {
        name: "quartzite_triggers",
        columns: "trigger_id, trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time, end_time,
                  repeat_count, calendar_name, misfire_policy, priority, job_data, trigger_state, next_fire_time,
                  prev_fire_time, error, edit, edit_time, job_handler, serial_job, owner, shift_ms, firings, last_run,
                  deferred_edit, dropped_time, skipping, retired, declared",
    },
    Table { name: "quartzite_calendars", columns: "calendar_name, excludes" },
    Table { name: "quartzite_pauses", columns: "scope, name" },
    Table {
        name: "quartzite_pending_runs",
        columns: concat!(identity!(), ", origin, retries, recoveries, job_data, cause, handler, hold"),
    },
    Table {
        name: "quartzite_running_runs",
        columns: concat!(identity!(), ", origin, retries, recoveries, job_data, cause, instance, started_time, interrupt"),
    },
    Table {
        name: "quartzite_finished_runs",
        columns: concat!(identity!(), ", instance, started_time, finished_time, outcome, error, output, job_data"),
    },
    Table { name: "quartzite_firings", columns: "firing_id, shards_left, verdict" },
    Table { name: "quartzite_saved_states", columns: "owner_id, shard, state" },
];

/// The rest of this table describes the database and not the store.
const NOTES: Table = Table { name: "quartzite_meta", columns: "name, value" };

impl JobStore {
    /// Copies everything into an empty store, in one transaction, and returns the number of rows.
    /// Ids, pauses, pending runs, saved state and what was declared all carry over, and this store
    /// is left as it is. `progress` is told how many rows are done, and how many there are.
    ///
    /// # Errors
    /// If a scheduler is running on either store, or the other one is not empty.
    pub fn copy_to(&self, target: &JobStore, mut progress: impl FnMut(u64, u64)) -> Result<u64> {
        let refuse = |store: &JobStore, reason| Error::invalid(store.location(), reason);
        for store in [self, target] {
            if let Some(instance) = store.instances()?.first() {
                return Err(refuse(
                    store,
                    format!("instance {} is running it; stop that first", instance.id),
                ));
            }
        }
        if std::sync::Arc::ptr_eq(&self.inner, &target.inner) {
            return Err(refuse(target, "it cannot be copied into itself".into()));
        }
        target.write(|to| {
            for table in &TABLES {
                if to.tx.count_rows(table)? > 0 {
                    return Err(refuse(
                        target,
                        format!("it is not empty: {} has rows", table.name),
                    ));
                }
            }
            self.read(|from| copy(from.tx, to.tx, &mut progress))
        })
    }
}

fn copy(from: &mut dyn Tx, to: &mut dyn Tx, progress: &mut dyn FnMut(u64, u64)) -> Result<u64> {
    let total = TABLES.iter().map(|table| from.count_rows(table)).sum::<Result<u64>>()?;
    let mut done = 0;
    for table in &TABLES {
        let width = table.columns.split(',').count();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        let mut flush = |batch: &mut Vec<Vec<Value>>| {
            to.load(table, batch)?;
            done += batch.drain(..).count() as u64;
            progress(done, total);
            Ok(())
        };
        from.dump(table, &mut |cells| {
            let row = values(cells, width);
            bytes += row.iter().filter_map(Value::as_str).map(str::len).sum::<usize>();
            batch.push(row);
            if batch.len() < ROWS_AT_ONCE && bytes < BYTES_AT_ONCE {
                return Ok(());
            }
            bytes = 0;
            flush(&mut batch)
        })?;
        flush(&mut batch)?;
    }
    from.dump(&NOTES, &mut |mut cells| match cells.text() {
        name if name.starts_with("calendar ") || name.starts_with("keep ") => {
            to.put_note(&name, &cells.text())
        }
        _ => Ok(()),
    })?;
    let counts = from.counts(i64::MIN)?;
    to.add_counts(
        &counts
            .iter()
            .map(|count| (count.hour.timestamp_millis(), count.outcome, count.runs))
            .collect::<Vec<_>>(),
    )?;
    to.raise_ids(from.highest_ids()?)?;
    while to.tidy()? {}
    Ok(done)
}

fn values(mut cells: Cells<'_>, width: usize) -> Vec<Value> {
    let value = |_| match cells.take() {
        Cell::Null => Value::Null,
        Cell::Integer(number) => number.into(),
        Cell::Real(number) => (number as i64).into(),
        Cell::Text(bytes) => String::from_utf8_lossy(bytes).into(),
    };
    (0..width).map(value).collect()
}
