//! Finds that a trigger's next time is wrong for a reason that no edit has marked, and corrects it.

use super::lookup;
use crate::Result;
use crate::clock::instant;
use crate::model::TriggerState;
use crate::model::plan::Edit;
use crate::schedule::Timetable;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::rules::txn::Txn;

const MINUTE: i64 = 60_000;

/// Plans again from now a trigger that was fired or planned at a time after `future`, and so by a
/// clock that was ahead. A `once` that has fired stays spent, and a time that was given stays.
pub(crate) fn after_clock_correction(row: &mut TriggerRow, now: i64, future: i64) {
    if row.pause.resumed > Some(future) {
        row.pause.resumed = Some(now);
    }
    if row.prev.max(row.dropped).max(row.edit_time) <= Some(future) {
        return;
    }
    row.edit_time = Some(now);
    let is_once = row.trigger.is_once();
    if row.retired || (is_once && row.prev.is_some()) {
        return;
    }
    let starts_wrongly = row.start_is_default && row.trigger.start_millis() > Some(now);
    if starts_wrongly {
        row.trigger.start_time = Some(instant(now));
    } else if is_once && row.dropped.is_none() {
        return;
    }
    (row.prev, row.dropped) = (row.prev.filter(|&prev| prev <= now), None);
    if row.next_is_given && row.next.is_some() && row.edit < Edit::Replan {
        return;
    }
    row.edit = if starts_wrongly || is_once { Edit::New } else { row.edit.max(Edit::Replan) };
    (row.next, row.shift, row.skipping) = (None, 0, false);
}

/// The time that has taken the place of a next time which was computed with other rules for its zone.
/// Computing it afresh from now could fire a day twice, or pass one over.
pub(crate) fn time_by_our_zone_rules(row: &TriggerRow, table: &Timetable) -> Option<i64> {
    // A firing that was owed at an edit need not be one of the schedule's times any more.
    if row.trigger.time_zone == "UTC" || row.next <= row.edit_time {
        return None;
    }
    let (next, table) = misplaced_time(row, table)?;
    // A schedule may have several of these, so the likeliest change of a zone's offset comes first.
    let moves = [60, -60, 30, -30, 120, -120, 180, -180].map(|minutes| next + minutes * MINUTE);
    moves
        .into_iter()
        .find(|&time| is_one_of(&table, time) && Some(time) > row.prev.max(row.dropped))
}

/// Works out what the SQL logic would have marked, had it been there.
pub(crate) fn after_unseen_edits(txn: &mut Txn<'_>, row: &mut TriggerRow) -> Result<()> {
    let is_unfinished = row.state != TriggerState::Complete && !row.retired;
    let edit = match row.next {
        None if is_unfinished && row.firings == 0 && row.last_run.is_none() => Edit::New,
        None if is_unfinished && !row.trigger.is_once() => Edit::Replan,
        Some(_)
            if lookup::inspect(txn, row)?
                .is_ok_and(|(_, table)| misplaced_time(row, &table).is_some()) =>
        {
            Edit::Replan
        }
        _ => return Ok(()),
    };
    if row.edit < edit {
        (row.edit, row.edit_time, row.next) = (edit, Some(txn.now), None);
    }
    Ok(())
}

/// The row's next time and its timetable, if that time was computed and is not one of the timetable's.
fn misplaced_time(row: &TriggerRow, table: &Timetable) -> Option<(i64, Timetable)> {
    let was_computed = !row.next_is_given && !row.trigger.is_once() && row.edit < Edit::Replan;
    let next = row.next.filter(|_| was_computed)?;
    let table = Timetable { calendar: None, ..table.clone() };
    (!is_one_of(&table, next)).then_some((next, table))
}

fn is_one_of(table: &Timetable, time: i64) -> bool {
    table.next_after(time.saturating_sub(1)) == Some(time)
}
