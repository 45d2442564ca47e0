//! A persistent job scheduler.

mod schedule;

pub use schedule::{Calendar, MisfirePolicy, Schedule, ScheduleError, Zone};
