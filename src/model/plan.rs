//! A trigger's next time after its row has been written or edited.

use super::limits::Checked;
use super::trigger::{Trigger, same_text};
use crate::schedule::{MisfirePolicy, Timetable};

/// A start time that its caller read from the clock just before writing the row still counts.
const START_GRACE_MS: i64 = 1000;

/// A clock that goes back by more than this has been corrected. After a shorter step, times that have
/// fired are waited out, so that none fires twice.
pub(crate) const CORRECTION_MS: i64 = 3 * 3_600_000;

/// A row that says it was written after this time was written by a clock that was ahead. The minute
/// allows for transactions that began after this one.
pub(crate) fn future_of(now: i64) -> i64 {
    now.saturating_add(60_000)
}

/// What a change to a row asks of the scheduler. Each includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Edit {
    #[default]
    None,
    /// Check the row and give it the state that fits.
    Check,
    /// Compute its next time from the moment of the edit.
    Replan,
    /// As `Replan`, and a `once` starts afresh.
    Rearm,
    /// Compute its first time.
    New,
}

impl Edit {
    /// Reads an `edit` or `deferred_edit` cell.
    pub(crate) fn from_cell(cell: Option<&str>) -> Self {
        [Self::None, Self::Replan, Self::Rearm, Self::New]
            .into_iter()
            .find(|edit| edit.cell() == cell)
            .unwrap_or(Self::Check)
    }

    pub(crate) fn cell(self) -> Option<&'static str> {
        match self {
            Self::None => None,
            Self::Check => Some("check"),
            Self::Replan => Some("replan"),
            Self::Rearm => Some("rearm"),
            Self::New => Some("new"),
        }
    }

    /// What a change from `old` to `new` asks for. `cleared` says that it took away a next time.
    /// The SQL triggers in both schemas mark an edit by SQL in the same way.
    pub(crate) fn between(old: &Trigger, new: &Trigger, cleared: bool) -> Self {
        let bounds = |t: &Trigger| (t.start_millis(), t.end_millis(), t.repeat_count);
        let moves =
            !same_text(&old.schedule, &new.schedule) || old.start_millis() != new.start_millis();
        if new.is_once() && (moves || cleared) {
            Self::Rearm
        } else if changes_schedule(old, new)
            || bounds(old) != bounds(new)
            || old.calendar != new.calendar
        {
            Self::Replan
        } else {
            Self::Check
        }
    }
}

/// Whether a change gives up a firing that is already due.
pub(crate) fn changes_schedule(old: &Trigger, new: &Trigger) -> bool {
    !same_text(&old.schedule, &new.schedule) || !same_text(&old.time_zone, &new.time_zone)
}

/// A row whose next time is to be computed.
pub(crate) struct Edited {
    pub edit: Edit,
    /// The moment of the edit.
    pub at: i64,
    pub next: Option<i64>,
    /// The latest time that it has fired for or dropped.
    pub spent: Option<i64>,
    pub policy: MisfirePolicy,
}

impl Edited {
    /// The firing that was already due at the moment of the edit.
    pub(crate) fn owed(&self) -> Option<i64> {
        self.next.filter(|&due| due <= self.at)
    }

    /// The next time, or why there never was or will be one.
    pub(crate) fn next_time(&self, table: &Timetable) -> Checked<Option<i64>> {
        if let Some(due) = self.owed().filter(|&due| !table.excludes(due)) {
            return Ok(Some(due));
        }
        let once = table.schedule.is_once();
        // Its one time need not be its start: someone may have moved it, and it may be spent.
        match self.next {
            _ if !once || self.edit >= Edit::Rearm => {}
            Some(next) if !table.excludes(next.max(table.start)) => return Ok(Some(next)),
            Some(_) => {
                return Err("it never fires: its calendar or end_time excludes its time".into());
            }
            None if self.spent.is_some() => return Ok(None),
            None => {}
        }
        let just_started = self.at.saturating_sub(table.start) <= START_GRACE_MS;
        let from_start = once
            || (self.edit == Edit::New && (self.policy == MisfirePolicy::FireAll || just_started));
        let after = if from_start { i64::MIN } else { self.at.saturating_sub(1) };
        // An excluded firing that was owed passes its claim to the next time that was missed.
        let after = self.owed().map_or(after, |due| due.min(after));
        let next = table.next_after(after.max(self.spent.unwrap_or(i64::MIN)));
        let has_fired = once && self.spent >= Some(table.start);
        if next.is_none() && !has_fired && table.next_after(i64::MIN).is_none() {
            return Err(never_fires(table));
        }
        Ok(next)
    }
}

fn never_fires(table: &Timetable) -> String {
    let without_calendar = Timetable { calendar: None, ..table.clone() };
    let reason = if table.end.is_some_and(|end| end < table.start) {
        "its end_time is before its start_time"
    } else if without_calendar.next_after(i64::MIN).is_some() {
        "its calendar excludes every one of its times"
    } else if table.end.is_some() {
        "the schedule has no time between its start_time and end_time"
    } else {
        "the schedule has no time after its start_time"
    };
    format!("it never fires: {reason}")
}
