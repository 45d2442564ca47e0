//! Copies a whole store into an empty one, on the same kind of database or another.

use serde_json::Value;

use crate::store::JobStore;
use crate::store::driver::bulk::{NOTES, TABLES};
use crate::store::driver::cells::{Cell, Cells};
use crate::store::driver::database::Tx;
use crate::{Error, Result};

const ROWS_AT_ONCE: usize = 2000;
/// A batch is cut short at this size, since one row can hold a megabyte of data.
const BYTES_AT_ONCE: usize = 4 << 20;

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
            for table in TABLES {
                if table.holds_content() && to.tx.count_rows(table)? > 0 {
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
    for table in TABLES {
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
        name if ["alarm ", "calendar ", "keep ", "zone "]
            .iter()
            .any(|kind| name.starts_with(kind)) =>
        {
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
    to.add_to_history_size(from.measure_history()?)?;
    to.raise_latest_time(from.latest_time()?)?;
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
