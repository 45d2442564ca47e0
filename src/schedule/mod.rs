//! Text to fire times, calendars and misfire rules. Pure: no I/O and no clock.

/// Not yet implemented.
pub struct Calendar;
/// Not yet implemented.
pub struct MisfirePolicy;
/// Not yet implemented.
pub struct Schedule;
/// Not yet implemented.
pub struct ScheduleError;
/// Not yet implemented.
pub struct Zone;
