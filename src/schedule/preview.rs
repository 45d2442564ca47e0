//! Lists the fire times of a [`Schedule`]. It is apart from that type because it needs a
//! [`Timetable`], which is itself built on schedules.

use chrono::{DateTime, Utc};

use super::kind::Schedule;
use super::timetable::Timetable;
use super::zone::Zone;

impl Schedule {
    /// The fire times strictly after `after` of a trigger in `zone` that starts at `start`.
    ///
    /// Both are taken to the millisecond. The iterator is empty if the schedule never fires. A zone
    /// that the schedule names is used in place of `zone`. With no key to go by, `H` and `spread`
    /// give their earliest times; [`Trigger::preview`](crate::Trigger::preview) gives a trigger's.
    ///
    /// ```
    /// use quartzite::{Schedule, Zone};
    ///
    /// let schedule: Schedule = "every 1 month".parse()?;
    /// let start = "2027-01-31T09:00:00Z".parse()?;
    /// let times = schedule.preview(&Zone::utc(), start, start).map(|time| time.to_string());
    /// assert!(times.take(2).eq(["2027-02-28 09:00:00 UTC", "2027-03-31 09:00:00 UTC"]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn preview(
        &self,
        zone: &Zone,
        start: DateTime<Utc>,
        after: DateTime<Utc>,
    ) -> impl Iterator<Item = DateTime<Utc>> + use<> {
        let timetable = Timetable {
            schedule: self.clone(),
            zone: self.zone().unwrap_or(zone).clone(),
            start: start.timestamp_millis(),
            end: None,
            repeat_count: None,
            calendar: None,
            shift: 0,
        };
        let mut after = after.timestamp_millis();
        std::iter::from_fn(move || {
            after = timetable.next_after(after)?;
            DateTime::from_timestamp_millis(after)
        })
    }
}
