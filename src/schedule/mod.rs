//! Reads schedules and calendars from text, works out their fire times, and decides what a late
//! trigger does. Nothing here does I/O or reads a clock.
//!
//! An *instant* is Unix milliseconds. A *local* time is the same count read off a zone's wall
//! clock, and splits into a *day* since 1970-01-01 and a *time* since midnight.

mod calendar;
mod civil;
mod days;
mod describe;
mod error;
mod exclusions;
mod expression;
mod field;
mod foreign;
mod interval;
mod kind;
mod misfire;
mod open_times;
mod parse;
mod pattern;
mod phrase;
mod preview;
mod ranges;
mod rhythm;
mod rule;
mod scatter;
mod search;
mod series;
mod text;
mod timetable;
mod window;
mod zone;
mod zone_advice;

pub use calendar::Calendar;
pub use error::ScheduleError;
#[cfg(feature = "admin")]
pub(crate) use interval::{MAX_LENGTH_MS, fixed_length};
pub use kind::Schedule;
pub use misfire::MisfirePolicy;
pub(crate) use timetable::Timetable;
pub use zone::Zone;

#[cfg(test)]
mod tests;

#[cfg(doctest)]
#[doc = include_str!("../../docs/schedules.md")]
struct SchedulesPage;
