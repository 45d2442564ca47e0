//! The one rule about overlap: whether something that is due may start now.

use crate::model::WhenBusy;
use crate::store::driver::lanes::Usage;

/// Something that is due, and what its job does when its lane is busy.
#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub kind: Kind,
    pub when_busy: WhenBusy,
    pub now: i64,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Kind {
    /// A trigger's next time.
    Trigger,
    /// The first run of a firing that was made by hand or by a chain.
    NewFiring(i64),
    /// A later shard, a retry or a recovery of this firing.
    LaterRun(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Admission {
    Start,
    /// It starts when the lane is free.
    Wait,
    /// It is dropped.
    Skip,
    /// It waits, and the runs in its way are told to stop.
    Replace,
}

/// Decides by the unfinished runs of the candidate's lane. One with no lane has an empty `usage`.
pub(super) fn admit(candidate: Candidate, usage: Usage) -> Admission {
    let is_free = match candidate.kind {
        // A trigger also lets the pending runs that are due go first.
        Kind::Trigger => !usage.is_busy(candidate.now),
        Kind::NewFiring(firing) | Kind::LaterRun(firing) => usage.running.admits(firing),
    };
    match (candidate.kind, candidate.when_busy) {
        _ if is_free => Admission::Start,
        // A firing that has begun is never dropped, and displaces nothing.
        (Kind::LaterRun(_), _) | (_, WhenBusy::Wait) => Admission::Wait,
        (_, WhenBusy::Skip) => Admission::Skip,
        (_, WhenBusy::Replace) => Admission::Replace,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::driver::lanes::Occupant;

    fn decide(kind: Kind, usage: Usage) -> [Admission; 3] {
        [WhenBusy::Wait, WhenBusy::Skip, WhenBusy::Replace]
            .map(|when_busy| admit(Candidate { kind, when_busy, now: 10 }, usage))
    }

    const BY_RULE: [Admission; 3] = [Admission::Wait, Admission::Skip, Admission::Replace];

    #[test]
    fn only_a_new_firing_skips_or_replaces() {
        let usage = Usage { running: Occupant::Firing(1), ..Usage::default() };
        assert_eq!(decide(Kind::Trigger, usage), BY_RULE);
        assert_eq!(decide(Kind::NewFiring(2), usage), BY_RULE);
        assert_eq!(decide(Kind::LaterRun(2), usage), [Admission::Wait; 3]);
        assert_eq!(decide(Kind::LaterRun(1), usage), [Admission::Start; 3]);
    }

    #[test]
    fn a_trigger_yields_to_a_pending_run_only_once_that_is_due() {
        let due_at = |time| Usage { pending: true, ready_at: Some(time), ..Usage::default() };
        assert_eq!(decide(Kind::Trigger, due_at(10)), BY_RULE);
        assert_eq!(decide(Kind::Trigger, due_at(11)), [Admission::Start; 3]);
        assert_eq!(decide(Kind::NewFiring(2), due_at(10)), [Admission::Start; 3]);
    }
}
