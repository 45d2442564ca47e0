//! The job and trigger options that `add` and `edit` share. Each leaves alone what is not given.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use chrono::{DateTime, Utc};
use clap::builder::BoolishValueParser;
use quartzite::command::{CommandHandler, Program};
use quartzite::human::{ExactJson, Time, parse_length};
use quartzite::{
    Concurrency, Job, JobStore, Key, MisfirePolicy, Schedule, Trigger, WhenBusy, Zone,
};
use serde_json::Value;
use serde_json::value::RawValue;

use super::{folders, names};
use crate::failure::{Result, refuse};

/// The value of an option that `none`, or an empty string, takes away.
#[derive(Clone, PartialEq)]
pub struct OrNone<T>(pub Option<T>);

/// A bare number, for the options that are named after a column in milliseconds.
fn parse_millis(text: &str) -> std::result::Result<Duration, String> {
    parse_length(&format!("{text}ms"))
        .map_err(|_| "it must be a whole number of milliseconds".into())
}

pub fn or_none<T: 'static>(
    parse: fn(&str) -> Result<T, String>,
) -> impl Fn(&str) -> Result<OrNone<T>, String> + Clone {
    move |text| match text.trim() {
        word if word.is_empty() || word.eq_ignore_ascii_case("none") => Ok(OrNone(None)),
        text => parse(text).map(|value| OrNone(Some(value))),
    }
}

/// Reads a value with any spaces around it.
pub fn trimmed<T: FromStr<Err: Display>>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|error: T::Err| error.to_string())
}

pub fn positive(text: &str) -> Result<usize, String> {
    trimmed(text).ok().filter(|&count| count > 0).ok_or("it must be a whole number above 0".into())
}

fn json(text: &str) -> Result<String, String> {
    serde_json::from_str::<Value>(text).map_err(|error| format!("it is not JSON: {error}"))?;
    Ok(text.into())
}

/// Keeps JSON as it was typed, so that no number is rounded.
pub fn exact_json(text: &str) -> serde_json::Result<Box<RawValue>> {
    serde_json::from_str(text)
}

fn variable(text: &str) -> Result<(String, String), String> {
    let parts = text.split_once('=').filter(|(name, _)| !name.trim().is_empty());
    parts.map(|(name, value)| (name.trim().into(), value.into())).ok_or("write NAME=VALUE".into())
}

fn set<T: Clone>(field: &mut T, given: Option<&T>) {
    if let Some(value) = given {
        field.clone_from(value);
    }
}

fn set_optional<T: Clone>(field: &mut Option<T>, given: Option<&OrNone<T>>) {
    set(field, given.map(|OrNone(value)| value));
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Trigger options")]
pub struct TriggerOptions {
    /// When it fires: cron, such as '30 2 * * MON-FRI', or 'every 5m', 'every day at 9am' or 'once'
    #[arg(long, short, alias = "cron", value_name = "TEXT")]
    pub schedule: Option<Schedule>,
    /// Fire one time only: short for --schedule once --start TIME
    #[arg(long, value_name = "TIME", value_parser = Time::parse, allow_hyphen_values = true, conflicts_with_all = ["schedule", "start"])]
    pub at: Option<Time>,
    /// The IANA zone of the schedule, and of the times given here [default: this machine's]
    #[arg(long, aliases = ["time-zone", "timezone", "zone"], value_name = "ZONE")]
    pub tz: Option<Zone>,
    /// Fire at no time before this; intervals count from here [default: now]
    #[arg(long, aliases = ["start-time", "start-at"], value_name = "TIME", value_parser = Time::parse, allow_hyphen_values = true)]
    start: Option<Time>,
    /// Fire at no time after this; a date alone includes that day
    #[arg(long, aliases = ["end-time", "end-at", "until"], value_name = "TIME", value_parser = or_none(Time::parse), allow_hyphen_values = true)]
    end: Option<OrNone<Time>>,
    /// How many times follow the first
    #[arg(long, aliases = ["repeat", "repeats"], value_name = "N", value_parser = or_none(trimmed::<u32>), allow_negative_numbers = true)]
    repeat_count: Option<OrNone<u32>>,
    /// Leave out the times that this calendar excludes
    #[arg(long, alias = "calendar-name", value_name = "NAME", value_parser = or_none(trimmed::<String>))]
    pub calendar: Option<OrNone<String>>,
    /// For missed times: smart, fire_once, skip, fire_all or restart [default: smart]
    #[arg(long, alias = "misfire", value_name = "POLICY")]
    misfire_policy: Option<MisfirePolicy>,
    /// JSON whose keys override those of the job's data
    #[arg(long, value_name = "JSON", value_parser = or_none(json))]
    trigger_data: Option<OrNone<String>>,
}

impl TriggerOptions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// The zone that `--tz` gives, or else the one that the schedule names.
    pub fn zone(&self) -> Option<&Zone> {
        self.tz.as_ref().or_else(|| self.schedule.as_ref()?.zone())
    }

    pub fn apply(&self, trigger: &mut Trigger, now: DateTime<Utc>) -> Result {
        set(&mut trigger.schedule, self.schedule.as_ref().map(Schedule::to_string).as_ref());
        if self.at.is_some() {
            trigger.schedule = "once".into();
        }
        if let Some(zone) = &self.tz {
            *trigger = trigger.clone().time_zone(zone.clone())?;
        }
        let zone = trigger.zone()?;
        if let Some(start) = self.start.or(self.at) {
            trigger.start_time = Some(start.resolve(&zone, now)?);
        }
        if let Some(OrNone(end)) = self.end {
            trigger.end_time = end.map(|end| end.resolve_end(&zone, now)).transpose()?;
        }
        set_optional(&mut trigger.repeat_count, self.repeat_count.as_ref());
        set_optional(&mut trigger.calendar, self.calendar.as_ref());
        set(&mut trigger.misfire_policy, self.misfire_policy.as_ref());
        set_optional(&mut trigger.data, self.trigger_data.as_ref());
        Ok(())
    }
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Job options")]
pub struct JobOptions {
    /// The program and its arguments, after --. No shell reads them
    #[arg(last = true, value_name = "PROGRAM", help_heading = None)]
    pub argv: Vec<String>,
    /// The program's working folder [default: this one]
    #[arg(long, aliases = ["dir", "workdir"], value_name = "FOLDER")]
    cwd: Option<PathBuf>,
    /// Set a variable for the program; may be repeated
    #[arg(long, short, value_name = "NAME=VALUE", value_parser = variable)]
    env: Vec<(String, String)>,
    /// Take away a variable that --env has set; may be repeated
    #[arg(long, value_name = "NAME")]
    unset_env: Vec<String>,
    /// Run this handler of an application, or noop, in place of a program
    #[arg(long, value_name = "NAME", value_parser = trimmed::<String>)]
    pub handler: Option<String>,
    /// The job's data, for its handler
    #[arg(long, alias = "job-data", value_name = "JSON", value_parser = or_none(json))]
    data: Option<OrNone<String>>,
    /// A note for people
    #[arg(long, value_name = "TEXT", value_parser = or_none(trimmed::<String>))]
    description: Option<OrNone<String>>,
    /// Which firings may overlap: allow, per_trigger or per_job [default: per_trigger]
    #[arg(long, value_name = "RULE")]
    concurrency: Option<Concurrency>,
    /// For a firing that may not overlap: wait, skip or replace [default: wait]
    #[arg(long, value_name = "RULE")]
    when_busy: Option<WhenBusy>,
    /// Whether a run that a crash or a shutdown cut off runs again [default: true]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    recover: Option<bool>,
    /// Short for --recover false
    #[arg(long, alias = "no-recovery", conflicts_with = "recover")]
    no_recover: bool,
    /// How often a run that failed is tried again [default: 0]
    #[arg(long, alias = "retries", value_name = "N", value_parser = trimmed::<u32>, allow_negative_numbers = true)]
    max_retries: Option<u32>,
    /// The wait before the first retry; it doubles up to an hour [default: 1s]
    #[arg(long, value_name = "LENGTH", value_parser = parse_length)]
    retry_delay: Option<Duration>,
    #[arg(long, hide = true, value_parser = parse_millis, conflicts_with = "retry_delay")]
    retry_delay_ms: Option<Duration>,
    /// Interrupt a run after this long, such as 90s or 1h30m
    #[arg(long, value_name = "LENGTH", value_parser = or_none(parse_length))]
    timeout: Option<OrNone<Duration>>,
    #[arg(long, hide = true, value_parser = or_none(parse_millis), conflicts_with = "timeout")]
    timeout_ms: Option<OrNone<Duration>>,
    /// How many runs each firing has, side by side [default: 1]
    #[arg(long, value_name = "N", value_parser = trimmed::<u32>, allow_negative_numbers = true)]
    shards: Option<u32>,
    /// A parameter for each shard, such as 0=Beijing,1=Shanghai
    #[arg(long, alias = "shard-params", value_name = "TEXT", value_parser = or_none(trimmed::<String>))]
    shard_parameters: Option<OrNone<String>>,
    /// The jobs to fire when a firing has succeeded
    #[arg(long, value_name = "JOB,...", value_delimiter = ',', value_parser = or_none(trimmed::<String>))]
    on_success: Vec<OrNone<String>>,
    /// The jobs to fire when a firing has failed for good
    #[arg(long, value_name = "JOB,...", value_delimiter = ',', value_parser = or_none(trimmed::<String>))]
    on_failure: Vec<OrNone<String>>,
}

/// The jobs that `--on-success` and `--on-failure` name, where those were given.
#[derive(Default)]
pub struct Chains {
    on_success: Option<Vec<Key>>,
    on_failure: Option<Vec<Key>>,
}

impl JobOptions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it changes which program is run, or where that is looked for.
    pub fn affects_program(&self) -> bool {
        !self.argv.is_empty()
            || self.cwd.is_some()
            || !self.env.is_empty()
            || !self.unset_env.is_empty()
    }

    pub fn has_chains(&self) -> bool {
        self.on_success.iter().chain(&self.on_failure).any(|OrNone(name)| name.is_some())
    }

    /// Looks the chained jobs up, which cannot be done once a transaction has begun.
    pub fn chains(&self, store: &JobStore) -> Result<Chains> {
        let find = |given: &[OrNone<String>]| {
            let names = given.iter().filter_map(|OrNone(name)| name.as_deref());
            let keys = names.map(|name| Ok(names::job(store, name, None)?.key));
            (!given.is_empty()).then(|| keys.collect::<Result<Vec<Key>>>()).transpose()
        };
        Ok(Chains { on_success: find(&self.on_success)?, on_failure: find(&self.on_failure)? })
    }

    pub fn apply(&self, job: &mut Job, chains: &Chains) -> Result {
        let before =
            job.data.as_deref().and_then(|json| serde_json::from_str::<Program>(json).ok());
        set(&mut job.handler, self.handler.as_ref());
        set_optional(&mut job.data, self.data.as_ref());
        set_optional(&mut job.description, self.description.as_ref());
        set(&mut job.concurrency, self.concurrency.as_ref());
        set(&mut job.when_busy, self.when_busy.as_ref());
        set(&mut job.recover, self.recover.or(self.no_recover.then_some(false)).as_ref());
        set(&mut job.max_retries, self.max_retries.as_ref());
        set(&mut job.retry_delay, self.retry_delay.or(self.retry_delay_ms).as_ref());
        set_optional(&mut job.timeout, self.timeout.as_ref().or(self.timeout_ms.as_ref()));
        set(&mut job.shards, self.shards.as_ref());
        set_optional(&mut job.shard_parameters, self.shard_parameters.as_ref());
        set(&mut job.on_success, chains.on_success.as_ref());
        set(&mut job.on_failure, chains.on_failure.as_ref());

        let names_program = self.affects_program();
        if job.handler != CommandHandler::NAME {
            if names_program {
                refuse!(
                    "job {} has the handler {}; a program, --cwd and --env need the handler command",
                    job.key,
                    job.handler
                );
            }
        } else if names_program || self.data.is_some() || self.handler.is_some() {
            job.data = Some(self.program_data(job, before)?.to_string());
        }
        Ok(())
    }

    /// The job's data, with the program's fields replaced. Any other keys in the data are kept.
    fn program_data(&self, job: &Job, before: Option<Program>) -> Result<ExactJson> {
        let unfit =
            |error| format!("job {}: its data does not describe a program: {error}", job.key);
        let mut data: BTreeMap<String, ExactJson> =
            serde_json::from_str(job.data.as_deref().unwrap_or("{}")).map_err(unfit)?;
        if !self.argv.is_empty() {
            data.insert("argv".into(), ExactJson::of(&self.argv).map_err(unfit)?);
        }
        let mut program: Program =
            serde_json::to_value(&data).and_then(serde_json::from_value).map_err(unfit)?;
        if program.argv.first().is_none_or(|name| name.trim().is_empty()) {
            refuse!("job {}: the program's name is empty", job.key);
        }
        let is_new = before.is_none();
        program.cwd = program.cwd.or(before.and_then(|before| before.cwd));
        let here = (is_new && program.cwd.is_none()).then(|| PathBuf::from("."));
        if let Some(given) = self.cwd.as_ref().or(here.as_ref()) {
            program.cwd = Some(folders::absolute(given)?);
        }
        for name in &self.unset_env {
            if program.env.remove(name.trim()).is_none() {
                refuse!("job {} sets no variable {name}", job.key);
            }
        }
        program.env.extend(self.env.iter().cloned());
        data.remove("env");
        if let ExactJson::Object(fields) = ExactJson::of(&program).map_err(unfit)? {
            data.extend(fields);
        }
        Ok(ExactJson::Object(data))
    }
}
