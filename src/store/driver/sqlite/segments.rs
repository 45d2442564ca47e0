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

/// A segment is indexed in slices of this many ids, since each run may take a page to itself.
const SLICE: i64 = SEGMENT / 16;

/// A segment that pruning has thinned to fewer runs than this is indexed afresh.
const SPARSE: i64 = SLICE;

/// Indexes a slice of the oldest segment that is due for it. True if another is due. A search does
/// not use a segment's index until it is whole.
pub(super) fn index_next_slice(tx: &mut SqliteTx<'_>) -> Result<bool> {
    let indexed_below = counter(tx, "indexed_segments")? * SEGMENT;
    let first = counter(tx, "indexed_runs")?.max(indexed_below);
    let due_below = (highest_run_id(tx)? / SEGMENT - UNINDEXED_SEGMENTS) * SEGMENT;
    let next = first + SLICE;
    if first < due_below {
        index_runs(tx, [first, next - 1])?;
        tx.put_note("indexed_runs", &next.to_string())?;
        if next % SEGMENT == 0 {
            tx.put_note("indexed_segments", &(next / SEGMENT).to_string())?;
        }
    }
    Ok(next < due_below)
}

/// Drops from the index what it says of segments that have little left, now that these runs are gone.
pub(super) fn index_thinned_segments(tx: &mut SqliteTx<'_>, deleted: &[i64]) -> Result<()> {
    let indexed = counter(tx, "indexed_segments")?;
    let segments = deleted.chunk_by(|a, b| a / SEGMENT == b / SEGMENT).map(|ids| ids[0] / SEGMENT);
    for segment in segments.filter(|&segment| segment < indexed) {
        let sql = "SELECT count(*) FROM (SELECT 1 FROM quartzite_finished_runs WHERE run_id BETWEEN ? AND ? LIMIT ?)";
        let [first, last] = [segment * SEGMENT, (segment + 1) * SEGMENT - 1];
        if tx.int(sql, [first, last, SPARSE])? < Some(SPARSE) {
            tx.write("DELETE FROM quartzite_run_segments WHERE segment = ?", [segment])?;
            tx.write("DELETE FROM quartzite_run_terms WHERE segment = ?", [segment])?;
            index_runs(tx, [first, last])?;
        }
    }
    Ok(())
}

/// Adds runs of one segment to its index. Pending and running runs are indexed too, so nothing needs
/// doing when they finish.
fn index_runs(tx: &mut SqliteTx<'_>, ids: [i64; 2]) -> Result<()> {
    let segment = ids[0] / SEGMENT;
    let sql =
        "SELECT job_group || '.' || job_name, trigger_group || '.' || trigger_name, firing_id,
                      coalesce(started_time, due_time), finished_time IS NULL
               FROM quartzite_runs WHERE run_id BETWEEN ? AND ?";
    let (mut names, mut firings, mut times) = (Vec::new(), Vec::new(), None);
    let mut last_job = String::new();
    tx.rows(sql, ids, |mut cells| {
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
    let sql = "INSERT INTO quartzite_run_segments (segment, first_time, last_time) VALUES (?1, ?2, ?3)
               ON CONFLICT (segment) DO UPDATE SET first_time = min(first_time, ?2), last_time = max(last_time, ?3)";
    tx.write_each(sql, times, |insert, (first, last)| insert.execute([segment, first, last]))?;
    let sql = "INSERT OR IGNORE INTO quartzite_run_terms (segment, term) VALUES (?, ?)";
    tx.write_each(sql, firings, |insert, firing| insert.execute([segment, firing]))?;
    tx.write_each(sql, names, |insert, name| insert.execute((segment, name)))
}
