//! The history's index by name and time.
//!
//! An ordinary index on the history would more than halve the firing rate. Instead each old segment
//! of run ids lists the jobs and triggers in it, so a search reads only the segments that matter.

use super::connection::tx::SqliteTx;
use super::notes::counter;
use super::runs::highest_run_id;
use crate::Result;
use crate::store::driver::notes::Notes as _;

pub(super) const SEGMENT: i64 = 4096;

/// The newest segments are left unindexed: reading them takes a search a few milliseconds.
const UNINDEXED_SEGMENTS: i64 = 16;

/// Indexes the oldest segment that is due for it. True if another is due.
pub(super) fn index_next_segment(tx: &mut SqliteTx<'_>) -> Result<bool> {
    let segment = counter(tx, "indexed_segments")?;
    let due_below = highest_run_id(tx)? / SEGMENT - UNINDEXED_SEGMENTS;
    if segment < due_below {
        index_segment(tx, segment)?;
        tx.put_note("indexed_segments", &(segment + 1).to_string())?;
    }
    Ok(segment + 1 < due_below)
}

/// Pending and running runs are indexed too, so nothing needs doing when they finish.
pub(super) fn index_segment(tx: &mut SqliteTx<'_>, segment: i64) -> Result<()> {
    let sql =
        "SELECT job_group || '.' || job_name, trigger_group || '.' || trigger_name, firing_id,
                      coalesce(started_time, due_time), finished_time IS NULL
               FROM quartzite_runs WHERE run_id BETWEEN ? AND ?";
    let (mut names, mut firings, mut times) = (Vec::new(), Vec::new(), None);
    let mut last_job = String::new();
    tx.rows(sql, bounds(segment), |mut cells| {
        let job = cells.text();
        if job != last_job {
            last_job = job.into_owned();
            names.push(last_job.clone());
        }
        names.extend(cells.optional_string());
        firings.extend(Some(cells.int()).filter(|firing| firing / SEGMENT != segment));
        let (time, unfinished) = (cells.int(), cells.flag());
        let (first, last) = times.unwrap_or((time, time));
        times = Some((first.min(time), if unfinished { i64::MAX } else { last.max(time) }));
    })?;
    names.sort_unstable();
    names.dedup();
    tx.write("DELETE FROM quartzite_run_segments WHERE segment = ?", [segment])?;
    tx.write("DELETE FROM quartzite_run_terms WHERE segment = ?", [segment])?;
    let sql =
        "INSERT INTO quartzite_run_segments (segment, first_time, last_time) VALUES (?, ?, ?)";
    tx.write_each(sql, times, |insert, (first, last)| insert.execute([segment, first, last]))?;
    let sql = "INSERT OR IGNORE INTO quartzite_run_terms (segment, term) VALUES (?, ?)";
    tx.write_each(sql, firings, |insert, firing| insert.execute([segment, firing]))?;
    tx.write_each(sql, names, |insert, name| insert.execute((segment, name)))
}

pub(super) fn bounds(segment: i64) -> [i64; 2] {
    [segment * SEGMENT, (segment + 1) * SEGMENT - 1]
}
