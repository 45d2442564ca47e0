//! Jobs, triggers, runs and their states: plain data and pure functions.

mod change;
mod enqueue;
mod event;
mod exact_json;
mod health;
mod job;
pub(crate) mod json;
mod key;
pub(crate) mod keyword;
pub(crate) mod limits;
mod obstacle;
mod outcome_filter;
mod pause;
pub(crate) mod plan;
mod problem;
mod query;
mod queue;
mod run;
mod state;
mod trigger;
mod when;

pub use change::{ChangeAction, ChangeInfo, ChangeSource};
pub use enqueue::{Cancellation, Enqueue, FiringInfo, IfPending};
pub use event::Event;
pub use exact_json::ExactJson;
pub use health::{Health, InstanceInfo, OutcomeCount, StoreFailure};
pub use job::{Concurrency, Job, WhenBusy};
pub use key::Key;
pub use obstacle::{Obstacle, Work};
pub use outcome_filter::OutcomeFilter;
pub(crate) use pause::to_the_second;
pub use pause::{Pause, PauseInfo, Resume, Resumed, Scope};
pub use problem::{HealthProblem, ProblemKind};
pub use query::{ChangeQuery, JobQuery, RunQuery, TriggerQuery};
pub use queue::{Queue, QueueInfo, Rate};
pub(crate) use queue::{queue_name, queue_of};
pub use run::{Cause, Completion, FiringId, InterruptReason, Outcome, RunId, RunInfo, Stopped};
pub(crate) use run::{Origin, Retry};
pub(crate) use state::{Paused, Situation};
pub use state::{TriggerState, TriggerStatus};
pub(crate) use trigger::same_text;
pub use trigger::{IfExists, Trigger, TriggerInfo};

/// JSON text for a `job_data` cell.
pub(crate) fn to_json(
    subject: impl std::fmt::Display,
    data: &impl serde::Serialize,
) -> crate::Result<String> {
    serde_json::to_string(data)
        .map_err(|error| crate::Error::invalid(subject, format!("its data is not JSON: {error}")))
}

/// Writes a `job_data` cell as the JSON that it holds, or as a string if it is broken.
fn embed_json<S: serde::Serializer>(text: &Option<String>, out: S) -> Result<S::Ok, S::Error> {
    use serde::Serialize;
    match text.as_deref().map(serde_json::from_str::<ExactJson>) {
        Some(Ok(json)) => json.serialize(out),
        _ => text.serialize(out),
    }
}
