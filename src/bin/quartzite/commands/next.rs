//! `next`

use std::time::SystemTime;

use chrono::{DateTime, SubsecRound, Utc};
use quartzite::human::Time;
use quartzite::{Schedule, Zone};

use crate::failure::{Result, refuse};
use crate::input::options::positive;
use crate::input::zones::zone_or_local;
use crate::output::{Out, words};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  quartzite next '30 2 * * MON-FRI' --tz Europe/Berlin
  quartzite next 'every 1 month' --start '2027-01-31 09:00' --count 3")]
pub struct Args {
    /// A schedule, in quotes
    #[arg(value_name = "TEXT")]
    schedule: Schedule,
    /// The IANA zone of the schedule, and of the times given here [default: this machine's]
    #[arg(long, aliases = ["time-zone", "timezone", "zone"], value_name = "ZONE")]
    tz: Option<Zone>,
    /// Print the times after this one [default: now]
    #[arg(long, value_name = "TIME", value_parser = Time::parse, allow_hyphen_values = true)]
    after: Option<Time>,
    /// The trigger's start, from which intervals count [default: the --after time]
    #[arg(long, alias = "start-time", value_name = "TIME", value_parser = Time::parse, allow_hyphen_values = true)]
    start: Option<Time>,
    /// How many times to print
    #[arg(long, short = 'n', alias = "limit", value_name = "N", default_value = "5", value_parser = positive, allow_negative_numbers = true)]
    count: usize,
}

pub fn next(args: &Args, out: &mut Out) -> Result {
    let zone = zone_or_local(args.tz.as_ref().or(args.schedule.zone()))?;
    if let Some(named) = args.schedule.zone().filter(|named| **named != zone) {
        refuse!("the schedule says CRON_TZ={named}, but --tz is {zone}; give one of them");
    }
    let now = DateTime::<Utc>::from(SystemTime::now()).trunc_subsecs(3);
    let after = args.after.map_or(Ok(now), |time| time.resolve(&zone, now))?;
    let start = args.start.map_or(Ok(after), |time| time.resolve(&zone, now))?;
    let times = args.schedule.preview(&zone, start, after).take(args.count);
    let mut times = times.map(|time| words::rfc3339(time, &zone)).peekable();
    if times.peek().is_none() {
        refuse!("`{}` has no fire time after {}", args.schedule, words::rfc3339(after, &zone));
    }
    if !out.is_json() {
        // The words go to standard error, so that a script reads nothing but times.
        out.note(args.schedule.describe())?;
        return times.try_for_each(|time| out.line(time));
    }
    for (index, time) in times.enumerate() {
        out.raw(format!("{}\"{time}\"", if index == 0 { '[' } else { ',' }).as_bytes())?;
    }
    out.line("]")
}
