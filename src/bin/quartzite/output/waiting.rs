//! Why triggers and runs are not running, for `show` and `status`.

use chrono::{DateTime, Utc};
use quartzite::{JobStore, Key, Obstacle, Outcome, RunId, RunInfo, TriggerInfo, Work};
use serde::Serialize;

use super::{HELD, Out, words};
use crate::failure::Result;

/// What keeps something from starting. It may have started, ended or gone since it was read.
pub fn obstacle(store: &JobStore, work: &Work) -> Result<Option<Obstacle>> {
    match store.why_not_running(work) {
        Ok(Some(Obstacle::Finished)) | Err(quartzite::Error::NotFound(_)) => Ok(None),
        found => Ok(found?),
    }
}

/// A trigger that is due or a run that is pending, and what it waits for.
#[derive(Serialize)]
pub struct Waiting {
    /// None if it is the trigger's next firing that waits.
    run_id: Option<RunId>,
    trigger: Option<Key>,
    job: Key,
    due_time: DateTime<Utc>,
    why_not_running: Obstacle,
    message: String,
}

impl Waiting {
    pub fn of(store: &JobStore, work: &Work) -> Result<Option<Self>> {
        match work {
            Work::Trigger(key) => {
                store.trigger(key)?.map_or(Ok(None), |info| Self::of_trigger(store, &info))
            }
            Work::Run(id) => store.run_info(*id)?.map_or(Ok(None), |run| Self::of_run(store, &run)),
            _ => Ok(None),
        }
    }

    /// A trigger's pauses and its error are shown with its state, so they are not said again.
    pub fn of_trigger(store: &JobStore, info: &TriggerInfo) -> Result<Option<Self>> {
        let is_held = info.state.is_paused() || info.error.is_some();
        let Some(due_time) = info.next_fire_time.filter(|&time| time <= store.now() && !is_held)
        else {
            return Ok(None);
        };
        let trigger = &info.trigger;
        Ok(obstacle(store, &Work::Trigger(trigger.key.clone()))?.map(|obstacle| Self {
            run_id: None,
            trigger: Some(trigger.key.clone()),
            job: trigger.job.clone(),
            due_time,
            message: obstacle.to_string(),
            why_not_running: obstacle,
        }))
    }

    pub fn of_run(store: &JobStore, run: &RunInfo) -> Result<Option<Self>> {
        if run.outcome != Outcome::Pending {
            return Ok(None);
        }
        Ok(obstacle(store, &Work::Run(run.run_id))?.map(|obstacle| Self {
            run_id: Some(run.run_id),
            trigger: run.trigger.clone(),
            job: run.job.clone(),
            due_time: run.due_time,
            message: obstacle.to_string(),
            why_not_running: obstacle,
        }))
    }

    pub fn of_runs(store: &JobStore, runs: &[RunInfo]) -> Result<Vec<Self>> {
        runs.iter().filter_map(|run| Self::of_run(store, run).transpose()).collect()
    }
}

pub fn print(all: &[Waiting], now: DateTime<Utc>, out: &mut Out) -> Result {
    all.iter().try_for_each(|one| {
        let name = one.trigger.as_ref().unwrap_or(&one.job);
        let subject = one
            .run_id
            .map_or_else(|| format!("trigger {name}"), |id| format!("run {id} of {name}"));
        let due = words::relative(one.due_time, now);
        out.styled_field("Waiting", HELD, format_args!("{subject}, due {due}: {}", one.message))
    })
}
