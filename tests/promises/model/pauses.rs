//! The model of pauses: which there are, what they hold, and what making or lifting one records.

use std::collections::{BTreeMap, BTreeSet};

use quartzite::ChangeAction;

use super::expect::{Model, Origin};
use super::record::{Entry, Moment};
use super::steps::{Lift, Route, Wish};
use super::terms::Reach;
use super::world::RunRow;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Terms {
    pub reason: Option<&'static str>,
    pub by: Option<&'static str>,
    pub since: Moment,
    pub until: Option<i64>,
}

impl Terms {
    /// A second pause never shortens the first and keeps its start. The author goes with the reason.
    fn then(self, second: Self) -> Self {
        let has_new_reason = second.reason.is_some() && second.reason != self.reason;
        let Self { reason, by, .. } = if has_new_reason { second } else { self };
        let until = self.until.zip(second.until).map(|(first, second)| first.max(second));
        Self { reason, by, since: self.since, until }
    }
}

/// The times that came while a trigger was paused, once it no longer is.
#[derive(Clone, Copy, Debug)]
pub struct Missed {
    /// Those until then did.
    pub until: i64,
    /// Those until then may count so too. SQL cannot read a manual clock, so under one a resume
    /// counts from when the row's latest edit is looked over.
    pub at_most_until: i64,
    /// Whether the resume asked for them to be dropped.
    pub are_skipped: bool,
}

impl Missed {
    /// For a trigger that has since been given a next time which it did not miss.
    pub fn in_doubt(self) -> Self {
        Self { until: i64::MIN, ..self }
    }
}

/// The pauses that are in force. That of a `Reach::Trigger` is its own, and the others are standing.
#[derive(Default)]
pub struct Pauses {
    pub all: BTreeMap<Reach, Terms>,
    /// Each trigger that a forced resume has let through a standing pause.
    let_through: BTreeSet<(usize, Reach)>,
}

impl Pauses {
    fn remove(&mut self, reach: Reach) -> bool {
        self.let_through.retain(|&(_, pause)| pause != reach);
        self.all.remove(&reach).is_some()
    }

    /// For a trigger that has moved to another group or job.
    pub fn catch_again(&mut self, index: usize) {
        self.let_through.retain(|&(trigger, _)| trigger != index);
    }

    pub fn has_own(&self, index: usize) -> bool {
        self.all.contains_key(&Reach::Trigger(index))
    }
}

impl Reach {
    /// Whether all that `other` could ever hold is in this scope too.
    pub fn contains(self, other: Self) -> bool {
        match (self, other) {
            (Self::JobGroup(group), Self::Job(job)) => group == job % 2,
            _ => self == other || self == Self::All,
        }
    }
}

impl Model {
    pub fn is_in(&self, index: usize, reach: Reach) -> bool {
        self.triggers.get(&index).is_some_and(|trigger| {
            let own = [
                Reach::Trigger(index),
                Reach::TriggerGroup(self.groups[index]),
                Reach::Queue(self.queue_of_job(trigger.spec.job)),
            ];
            own.contains(&reach) || reach.contains(Reach::Job(trigger.spec.job))
        })
    }

    pub fn members(&self, reach: Reach) -> Vec<usize> {
        self.triggers.keys().copied().filter(|&index| self.is_in(index, reach)).collect()
    }

    /// The pauses that hold a trigger, its own first.
    pub fn pauses_on(&self, index: usize) -> Vec<Reach> {
        let holds = |&reach: &Reach| {
            self.is_in(index, reach) && !self.pauses.let_through.contains(&(index, reach))
        };
        self.pauses.all.keys().copied().filter(holds).collect()
    }

    pub fn is_held(&self, index: usize) -> bool {
        !self.pauses_on(index).is_empty()
    }

    /// Whether a trigger reads `PAUSED`. A standing pause leaves a finished one `COMPLETE`.
    pub fn is_paused(&self, index: usize) -> bool {
        self.pauses.has_own(index) || (self.is_held(index) && !self.triggers[&index].finished)
    }

    /// Alarms get through, and so does the first attempt of a firing by hand.
    pub fn is_held_by_pause(&self, run: &RunRow) -> bool {
        let origin = self.firings[&run.firing].origin;
        let gets_through = origin == Origin::Alarm || (origin == Origin::Hand && run.attempt == 1);
        self.is_under_pause(run) && !gets_through
    }

    pub fn is_under_pause(&self, run: &RunRow) -> bool {
        let firing = &self.firings[&run.firing];
        let job = Reach::Job(run.job);
        match self.living(firing.trigger) {
            Some(index) => self.is_held(index),
            None => {
                self.pauses.all.keys().any(|reach| reach.contains(job))
                    || self.pauses.all.contains_key(&Reach::Queue(self.queue_of_run(run)))
                    || self.living(firing.root).is_some_and(|index| self.is_held(index))
            }
        }
    }

    /// Whether a call may name this scope. A group may be paused before it has members.
    fn exists(&self, reach: Reach) -> bool {
        match reach {
            Reach::Trigger(index) => self.triggers.contains_key(&index),
            Reach::Job(job) => self.jobs.contains_key(&job) || !self.members(reach).is_empty(),
            _ => true,
        }
    }

    /// False if it is refused.
    pub fn pause(&mut self, route: Route, reach: Reach, wish: Wish) -> bool {
        let exists = match reach {
            // SQL gives a job's group and name as one text, which only a job's row can take apart.
            Reach::Job(job) if route == Route::Sql => self.jobs.contains_key(&job),
            _ => self.exists(reach),
        };
        if !exists || wish.lasts.is_some_and(|length| length <= 0) {
            return false;
        }
        let (since, until) = (self.moment(route), wish.lasts.map(|length| self.now + length));
        let given = Terms { reason: wish.reason, by: wish.by.or(self.role), since, until };
        let first = self.pauses.all.get(&reach).copied();
        let mut terms = first.map_or(given, |first| first.then(given));
        let is_own = matches!(reach, Reach::Trigger(_));
        if route == Route::Sql && is_own {
            // The statement assigns that cell.
            terms.by = wish.by.or(terms.by);
        }
        self.pauses.remove(reach);
        self.pauses.all.insert(reach, terms);
        // A standing pause that is entered again catches what was let through, so that is a change.
        if !is_own || first.is_none_or(|was| (was.reason, was.until) != (terms.reason, terms.until))
        {
            self.record_pause(route, wish.by, reach);
        }
        self.met.extend(first.map(|_| "a pause was entered again"));
        true
    }

    /// By SQL, an edit of `until_time` alone may shorten a pause. False if it finds no row.
    pub fn set_end(&mut self, reach: Reach, length: Option<i64>) -> bool {
        let until = length.map(|length| self.now + length);
        let terms = self.pauses.all.get_mut(&reach).filter(|terms| terms.until.is_some());
        let Some(terms) = terms else { return false };
        if std::mem::replace(&mut terms.until, until) != until {
            self.record_pause(Route::Sql, None, reach);
        }
        true
    }

    /// How many pauses it lifts, or none if it is refused.
    pub fn resume(&mut self, route: Route, reach: Reach, lift: Lift) -> Option<usize> {
        let is_paused = self.pauses.all.contains_key(&reach);
        let is_own = matches!(reach, Reach::Trigger(_));
        // A job's pause outlasts the job. A `DELETE` that finds no row counts as refused.
        if !is_paused && (!self.exists(reach) || (route == Route::Sql && !is_own)) {
            return None;
        }
        let members = self.members(reach);
        let frees_any = lift.force && members.iter().any(|&index| self.is_paused(index));
        let is_lifted = |&pause: &Reach| match pause {
            _ if !lift.force => pause == reach,
            Reach::Trigger(index) => members.contains(&index),
            _ => reach.contains(pause),
        };
        let lifted: Vec<Reach> = self.pauses.all.keys().copied().filter(is_lifted).collect();
        for &pause in &lifted {
            self.pauses.remove(pause);
        }
        for index in members.into_iter().filter(|_| lift.force) {
            let left = self.pauses_on(index);
            self.met.extend(left.first().map(|_| "a trigger was let through a standing pause"));
            self.pauses.let_through.extend(left.into_iter().map(|pause| (index, pause)));
        }
        let only_forced = (frees_any && !is_paused).then_some(reach);
        for pause in lifted.iter().copied().chain(only_forced) {
            let entry = self.entry(route, None, ChangeAction::Resume, pause);
            self.record.now.push(Entry { detail: lift.detail(), ..entry });
        }
        Some(lifted.len())
    }

    /// `SET trigger_state`. Only `WAITING` lifts a pause, and `COMPLETE` ends it with its trigger.
    pub fn set_state(&mut self, index: usize, state: &str) {
        let own = Reach::Trigger(index);
        match state.to_uppercase().as_str() {
            "PAUSED" | "PAUSED_BLOCKED" => _ = self.pause(Route::Sql, own, Wish::PLAIN),
            "WAITING" => _ = self.resume(Route::Sql, own, Lift::PLAIN),
            "COMPLETE" => {
                self.pauses.remove(own);
                self.triggers.get_mut(&index).unwrap().retire();
            }
            _ => {}
        }
    }

    /// Forgets a trigger's pause along with the trigger. Chained runs that it held may be cancelled.
    pub fn forget_pauses_of(&mut self, index: usize) {
        if let Some(life) = self.triggers.get(&index).map(|trigger| trigger.life) {
            let is_paused = self.is_paused(index);
            let chained = self.firings.values_mut().filter(|one| one.origin == Origin::Chain);
            for firing in chained.filter(|firing| firing.root == Some((index, life))) {
                firing.may_cancel |= is_paused;
                firing.must_cancel = is_paused && firing.is_seen_held;
            }
        }
        self.pauses.remove(Reach::Trigger(index));
        self.pauses.catch_again(index);
        self.record.ends.retain(|&(reach, _)| reach != Reach::Trigger(index));
    }

    /// Lifts the pauses whose end has come.
    pub fn end_pauses(&mut self) {
        let ends = self.pauses.all.iter().filter_map(|(&reach, terms)| Some((terms.until?, reach)));
        let ends: BTreeSet<_> = ends.filter(|&(until, _)| until <= self.now).collect();
        for (until, reach) in ends {
            let held = self.held_triggers();
            self.pauses.remove(reach);
            self.note_missed_times(&held, until, Lift::PLAIN);
            self.record_end(reach, until);
        }
    }

    /// Each trigger that is held, and its life.
    pub fn held_triggers(&self) -> Vec<(usize, usize)> {
        let held = self.triggers.iter().filter(|&(&index, _)| self.is_held(index));
        held.map(|(&index, trigger)| (index, trigger.life)).collect()
    }

    /// Notes the times that were missed by those triggers that were held, and no longer are.
    pub fn note_missed_times(&mut self, were_held: &[(usize, usize)], until: i64, lift: Lift) {
        let held = self.held_triggers();
        for (&index, trigger) in &mut self.triggers {
            if held.contains(&(index, trigger.life)) {
                trigger.missed = None;
            } else if were_held.contains(&(index, trigger.life)) && trigger.missed.is_none() {
                let are_skipped = lift.skip_missed;
                trigger.missed = Some(Missed { until, at_most_until: until, are_skipped });
            }
        }
    }
}
