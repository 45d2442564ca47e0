//! The reasons for which a store is not healthy.

use serde::Serialize;

use super::keyword::keyword;

/// How many instances, handlers or queues a message names.
const NAMED: usize = 5;

keyword! {
    /// A way in which work that is due is not being done. Something is *overdue* once it is later
    /// than the misfire threshold, unless it waits in a queue that has a limit and is moving.
    pub enum ProblemKind as "kind of problem" {
        /// No instance is alive.
        NoScheduler = "no_scheduler",
        /// A live scheduler has been frozen, or its turns have failed, for 30 seconds.
        StalledInstances = "stalled_instances",
        /// A trigger or a pending run is due, and no live instance has its handler.
        MissingHandlers = "missing_handlers",
        /// A trigger or a pending run is due, and no live instance that has its handler takes its queue.
        UnservedQueues = "unserved_queues",
        /// Triggers are in the state `ERROR`.
        TriggersInError = "triggers_in_error",
        /// Triggers that could fire are overdue.
        OverdueTriggers = "overdue_triggers",
        /// Pending runs that could start are overdue.
        OverdueRuns = "overdue_runs",
        /// Edits have waited for a scheduler for longer than the misfire threshold.
        WaitingEdits = "waiting_edits",
        /// Overdue triggers or runs wait for their turn, though no run is ahead of them.
        Stuck = "stuck",
        /// Repeating triggers last fired at a time that has not come, as a wrong clock leaves them.
        FiredInFuture = "fired_in_future",
        /// Overdue runs are being put off, as the system has no room to start their programs.
        NoRoom = "no_room",
    }
}

impl ProblemKind {
    /// How the reason of a run begins when it has snoozed for want of descriptors, memory or
    /// processes. That tells it from a snooze that an application has chosen.
    pub(crate) const NO_ROOM_REASON: &str = "waiting for the system to have room";
}

/// One reason for which a store is not healthy.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct HealthProblem {
    /// Which it is.
    pub kind: ProblemKind,
    /// How many instances, handlers, queues, triggers, runs or edits have it. It is at least 1.
    pub count: u64,
    /// The same in words, for people.
    pub message: String,
}

impl HealthProblem {
    /// None if the count is 0.
    pub(crate) fn counted(kind: ProblemKind, count: u64) -> Option<Self> {
        let s = if count == 1 { "" } else { "s" };
        let message = match kind {
            ProblemKind::NoScheduler => "no scheduler is running this store".into(),
            ProblemKind::StalledInstances => {
                format!("{count} scheduler{s} frozen or unable to use the database")
            }
            ProblemKind::MissingHandlers => {
                format!("work is due for {count} handler{s} that no scheduler has")
            }
            ProblemKind::UnservedQueues => {
                format!("work is due in {count} queue{s} that no scheduler takes")
            }
            ProblemKind::TriggersInError => format!("{count} trigger{s} in error"),
            ProblemKind::OverdueTriggers => format!("{count} trigger{s} overdue"),
            ProblemKind::OverdueRuns => format!("{count} pending run{s} overdue"),
            ProblemKind::WaitingEdits => format!("{count} edit{s} still waiting for a scheduler"),
            ProblemKind::Stuck => format!("{count} trigger{s} or run{s} blocked by nothing"),
            ProblemKind::NoRoom => format!(
                "no room to start {count} overdue run{s}: descriptors, memory or processes have run out"
            ),
            ProblemKind::FiredInFuture => {
                format!("{count} trigger{s} last fired in the future; check the clock")
            }
        };
        (count > 0).then_some(Self { kind, count, message })
    }

    /// None if there are no names.
    pub(crate) fn named(kind: ProblemKind, names: &[String]) -> Option<Self> {
        let problem = Self::counted(kind, names.len() as u64)?;
        let more = if names.len() > NAMED { ", …" } else { "" };
        let names = names[..names.len().min(NAMED)].join(", ");
        Some(Self { message: format!("{}: {names}{more}", problem.message), ..problem })
    }
}

impl std::fmt::Display for HealthProblem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(&self.message)
    }
}
