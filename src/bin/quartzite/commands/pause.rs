//! `pause` and `resume`

use std::time::Duration;

use quartzite::human::{PauseAnswer, ResumeAnswer, Time, parse_length};
use quartzite::{JobStore, Outcome, Pause, Resume, RunQuery, Scope, Zone};
use serde::Serialize;

use crate::failure::Result;
use crate::input::scopes::ScopeOptions;
use crate::input::zones::zone_or_local;
use crate::output::{Out, pauses, words};

#[derive(clap::Args)]
#[command(after_help = "\
Pauses stack: a trigger is paused while any pause covers it. A pause of a job, a group, a queue or all \
also catches what is added later. A second pause of the same thing never shortens the first.

Examples:
  quartzite pause billing.nightly --reason 'it double-charges'
  quartzite pause --group billing --until 'tomorrow at 9am'
  quartzite pause --queue mail
  quartzite pause --all --for 30m")]
pub struct PauseArgs {
    #[command(flatten)]
    scope: ScopeOptions,
    /// Why, for whoever finds it paused
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    /// End by itself after this long, such as 30m
    #[arg(long = "for", value_name = "LENGTH", value_parser = parse_length, conflicts_with = "until")]
    length: Option<Duration>,
    /// End by itself at this time; a date alone includes that day
    #[arg(long, value_name = "TIME", value_parser = Time::parse, allow_hyphen_values = true)]
    until: Option<Time>,
    /// The IANA zone of --until [default: the trigger's, or else this machine's]
    #[arg(long, aliases = ["time-zone", "timezone", "zone"], value_name = "ZONE")]
    tz: Option<Zone>,
}

#[derive(clap::Args)]
#[command(after_help = "\
It lifts the one pause that it names, and says what is still paused and why.

Examples:
  quartzite resume billing.nightly
  quartzite resume --all --skip-missed
  quartzite resume --group billing --force")]
pub struct ResumeArgs {
    #[command(flatten)]
    scope: ScopeOptions,
    /// Also lift every pause inside this, and let its triggers through the wider pauses
    #[arg(long)]
    force: bool,
    /// Drop the times that triggers missed; held retries and other pending runs still start
    #[arg(long)]
    skip_missed: bool,
}

#[derive(Serialize)]
struct Scoped<T> {
    #[serde(flatten)]
    answer: T,
    #[serde(flatten)]
    scope: Scope,
}

pub fn pause(args: &PauseArgs, store: &JobStore, out: &mut Out) -> Result {
    let scope = args.scope.find(store)?;
    let zone = args.zone(store, &scope);
    let mut pause = Pause::new(scope.clone()).reason(args.reason.as_deref().unwrap_or_default());
    if let Some(length) = args.length {
        pause = pause.lasting(length);
    }
    if let Some(time) = args.until {
        pause = pause.until(time.resolve_until(&zone.clone()?, store.now())?);
    }
    let answer = PauseAnswer::of(store, pause)?;
    let unheld = unheld_runs(store, &scope)?;
    if out.is_json() {
        unheld.into_iter().try_for_each(|remark| out.note(remark))?;
        return out.json(&Scoped { answer, scope });
    }
    out.line(&answer.message)?;
    unheld.into_iter().try_for_each(|remark| out.note(remark))?;
    let Some(pause) = answer.pause else { return Ok(()) };
    // Each printed time shows its offset, so UTC misleads nobody if the zone is not known.
    let zone = zone.unwrap_or_default();
    let until = pause.until_time.map(|time| words::moment(time, &zone, store.now()));
    out.fields([("Reason", pause.reason), ("Until", until)])
}

/// A warning for someone who pauses a trigger to stop its job, while other work of the job waits.
fn unheld_runs(store: &JobStore, scope: &Scope) -> Result<Option<String>> {
    /// Bounds the cost of a pause under a large backlog.
    const NEWEST: usize = 1000;
    let Scope::Trigger(key) = scope else { return Ok(None) };
    let Some(info) = store.trigger(key)? else { return Ok(None) };
    let job = info.trigger.job;
    let pending = store.runs(&RunQuery::new().job(&job).outcome(Outcome::Pending).limit(NEWEST))?;
    Ok(pending.iter().any(|run| run.trigger.is_none()).then(|| {
        format!(
            "Job {job} has enqueued or other pending runs with no trigger, which are not held by this pause. To hold them: quartzite pause {}",
            pauses::arguments(&Scope::Job(job.clone()))
        )
    }))
}

impl PauseArgs {
    fn zone(&self, store: &JobStore, scope: &Scope) -> Result<Zone, String> {
        let info = match scope {
            Scope::Trigger(key) => store.trigger(key).map_err(|error| error.to_string())?,
            _ => None,
        };
        let of_trigger = info.and_then(|info| info.trigger.zone().ok());
        zone_or_local(self.tz.as_ref().or(of_trigger.as_ref()))
    }
}

pub fn resume(args: &ResumeArgs, store: &JobStore, out: &mut Out) -> Result {
    let scope = args.scope.find(store)?;
    let mut resume = Resume::new(scope.clone());
    if args.force {
        resume = resume.force();
    }
    if args.skip_missed {
        resume = resume.skip_missed();
    }
    let answer = ResumeAnswer::of(store, resume)?;
    if out.is_json() {
        return out.json(&Scoped { answer, scope });
    }
    out.line(&answer.message)?;
    pauses::print_few(&answer.pauses, store.now(), out)
}
