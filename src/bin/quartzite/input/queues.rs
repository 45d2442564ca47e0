//! The names of queues, and the options of `add` and `edit` that place work in one.

use quartzite::{Job, JobStore, Queue, Scope, Trigger};

use super::options::{OrNone, or_none, trimmed};
use crate::failure::Result;

/// A queue's name as the store spells it.
pub fn queue_name(text: &str) -> Result<String, String> {
    let name = Queue::new(text.trim()).name;
    if name.is_empty() { Err("the queue's name is empty".into()) } else { Ok(name) }
}

/// The name of a queue that is given work or limits. One that a program has made with a comma can
/// still be paused and looked up, through [`queue_name`].
pub fn usable_queue_name(text: &str) -> Result<String, String> {
    if text.contains(',') {
        return Err(
            "a queue's name cannot have a comma, since `run --queues` splits on commas".into()
        );
    }
    queue_name(text)
}

/// A remark for a queue that the store has not heard of. Any name makes a queue, so a mistyped one
/// would escape the limits and the pause of the real one in silence.
pub fn remark_if_new(store: &JobStore, name: Option<&str>) -> Result<Option<String>> {
    Ok(match name {
        Some(name) if !store.has_scope(&Scope::queue(name))? => Some(format!(
            "The queue {name} is new: it had no limits, jobs or work. `quartzite queue list` has the others."
        )),
        _ => None,
    })
}

/// Jobs and triggers both have these settings.
#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Queue options")]
pub struct QueueOptions {
    /// The queue of the job's runs, however they are fired; for one of a job's several triggers,
    /// of that trigger's runs only [default: default]
    #[arg(long, value_name = "NAME", value_parser = or_none(usable_queue_name))]
    queue: Option<OrNone<String>>,
    /// Among all the work that is due, the higher starts first; set as --queue is [default: 5]
    #[arg(long, value_name = "N", value_parser = trimmed::<i32>, allow_negative_numbers = true)]
    pub priority: Option<i32>,
}

/// Whose runs the options are meant for.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    /// All of the job's, so that none that is enqueued, chained or fired by hand escapes a limit.
    Job,
    /// One trigger's, because others share its job.
    Trigger,
}

impl QueueOptions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn queue(&self) -> Option<&str> {
        self.queue.as_ref()?.0.as_deref()
    }

    pub fn apply_to_job(&self, job: &mut Job) {
        if let Some(OrNone(queue)) = &self.queue {
            job.queue.clone_from(queue);
        }
        job.priority = self.priority.unwrap_or(job.priority);
    }

    /// A trigger can follow its job's queue, but always has a priority of its own.
    pub fn apply_to_trigger(&self, trigger: &mut Trigger, reach: Reach) {
        if let Some(OrNone(queue)) = &self.queue {
            trigger.queue = queue.clone().filter(|_| reach == Reach::Trigger);
        }
        trigger.priority = self.priority.unwrap_or(trigger.priority);
    }
}
