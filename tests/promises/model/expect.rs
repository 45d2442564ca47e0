//! The model: what the design says that each step does.

use std::collections::{BTreeMap, BTreeSet};

use quartzite::MisfirePolicy;

use super::perform::Reply;
use super::steps::{Reach, Route, Step};
use super::terms::{CHAINED, Cell, Draft, Excluded, JobSpec, Times, TriggerSpec};
use super::world::RunRow;

pub struct JobModel {
    pub spec: JobSpec,
    pub spoilt: bool,
}

pub struct TriggerModel {
    pub spec: TriggerSpec,
    /// Tells it from earlier triggers of the same name.
    pub life: usize,
    pub declared: Option<Draft>,
    pub paused: bool,
    /// The design leaves a finished trigger free to take a pause or not.
    pub may_be_paused: bool,
    /// Whether it was `COMPLETE` after the last step.
    pub complete: bool,
    /// Whether it has been so ever since a scheduler last looked, with its state cell untouched.
    pub seen_complete: bool,
    /// Whether it had no next time after the last step, or was faulty and had none to come.
    pub timeless: bool,
    pub due: Option<i64>,
    /// The scheduled times of its firings.
    pub fired: BTreeSet<i64>,
    pub latest: Option<i64>,
    /// Whether it may not have been looked over yet, so that edits count as part of its `INSERT`.
    pub is_new: bool,
    /// Whether any of its times has been fired or dropped.
    pub used: bool,
    /// Whether it is a `once` that has used its time, and has not been given another.
    pub spent: bool,
    /// An edit whose effect on `due` has not been seen yet.
    pub replan: Option<Replan>,
    /// Whether it has had such an edit that no scheduler may have taken up yet.
    pub edited: bool,
    /// Whether it was `edited` and faulty after the last step.
    pub put_off: bool,
    /// What `due` has been since a scheduler last looked. Edits in between may count as one.
    pub unsettled: Vec<Option<i64>>,
}

/// What the design allows the next time to be after an edit.
#[derive(Clone, Copy, Debug)]
pub struct Replan {
    /// A firing that was already due, and stays owed.
    pub owed: Option<i64>,
    /// No earlier time may come back.
    pub floor: i64,
    /// No time from this one on may be passed over.
    pub ceiling: i64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Schedule,
    Hand,
    Chain,
}

pub struct FiringModel {
    pub origin: Origin,
    pub job: usize,
    /// Its trigger, and that trigger's life.
    pub trigger: Option<(usize, usize)>,
    /// Whether something has happened that is a reason to cancel it.
    pub may_cancel: bool,
    pub runs: BTreeMap<i64, RunRow>,
}

pub struct Model {
    pub now: i64,
    pub jobs: BTreeMap<usize, JobModel>,
    pub triggers: BTreeMap<usize, TriggerModel>,
    pub calendar: Excluded,
    pub standing: Vec<Reach>,
    /// The firings that have not ended.
    pub firings: BTreeMap<i64, FiringModel>,
    pub last_run: i64,
    /// It may name a chained firing that the model has yet to see.
    pub last_interrupt: Reply,
    /// The fewest and the most chained firings that are still to be seen.
    pub chains: (i64, i64),
    /// The situations that this sequence has met.
    pub met: BTreeSet<&'static str>,
    lives: usize,
}

impl Reach {
    pub fn covers(self, trigger: usize, job: usize) -> bool {
        match self {
            Self::Trigger(one) => one == trigger,
            Self::Job(one) => one == job,
            Self::TriggerGroup(group) => group == trigger % 2,
            Self::JobGroup(group) => group == job % 2,
            Self::All => true,
        }
    }

    fn stands(self) -> bool {
        !matches!(self, Self::Trigger(_) | Self::Job(_))
    }
}

impl TriggerModel {
    fn replan(&mut self, now: i64, keeps_owed: bool) {
        let due = self.due.filter(|&due| due <= now && keeps_owed);
        let certain = !self.is_new
            && self.replan.is_none()
            && self.unsettled.iter().all(|&was| was == self.due);
        let earlier = self.replan.map(|replan| replan.floor);
        let earlier = earlier.into_iter().chain(self.is_new.then_some(self.spec.start));
        // Edits that no scheduler has seen yet act as one.
        let earlier =
            earlier.chain(self.unsettled.iter().flatten().copied().filter(|_| keeps_owed));
        self.replan = Some(Replan {
            owed: due.filter(|_| certain),
            floor: earlier.chain(due).fold(now, i64::min),
            ceiling: self.replan.map_or(now + 1, |replan| replan.ceiling.max(now + 1)),
        });
        self.edited = true;
        if !keeps_owed {
            self.unsettled.retain(|was| was.is_none_or(|was| was >= now));
        }
    }
}

impl Model {
    pub fn new() -> Self {
        Self {
            now: 0,
            jobs: BTreeMap::new(),
            triggers: BTreeMap::new(),
            calendar: Excluded::Missing,
            standing: Vec::new(),
            firings: BTreeMap::new(),
            last_run: 0,
            last_interrupt: Reply::Refused,
            chains: (0, 0),
            met: BTreeSet::new(),
            lives: 0,
        }
    }

    pub fn sound_job(&self, job: usize) -> Option<JobSpec> {
        self.jobs.get(&job).filter(|job| !job.spoilt).map(|job| job.spec)
    }

    pub fn is_bad(&self, trigger: &TriggerModel) -> bool {
        trigger.spec.is_bad(self.calendar) || self.sound_job(trigger.spec.job).is_none()
    }

    pub fn has_standing_pause(&self, trigger: usize, job: usize) -> bool {
        self.standing.iter().any(|reach| reach.covers(trigger, job))
    }

    /// A firing's trigger, unless it has none or that has been removed.
    pub fn trigger_of(&self, firing: &FiringModel) -> Option<&TriggerModel> {
        let (trigger, life) = firing.trigger?;
        self.triggers.get(&trigger).filter(|trigger| trigger.life == life)
    }

    pub fn apply(&mut self, step: Step, reply: Reply) {
        let now = self.now;
        match step {
            _ if reply == Reply::Refused => {}
            Step::StoreJob(job, spec) => {
                _ = self.jobs.insert(job, JobModel { spec, spoilt: false })
            }
            Step::SetConcurrency(_, job, concurrency, when_busy) => {
                let spec = &mut self.jobs.get_mut(&job).unwrap().spec;
                (spec.concurrency, spec.when_busy) = (concurrency, when_busy);
            }
            Step::SpoilJob(job, spoilt) => self.jobs.get_mut(&job).unwrap().spoilt = spoilt,
            Step::RemoveJob(route, job) => {
                self.jobs.remove(&job);
                let chains = |one: &JobModel| one.spec.on_success || one.spec.on_failure;
                let is_needed = job == CHAINED && self.jobs.values().any(chains);
                assert!(route == Route::Sql || !is_needed, "a job that is chained to was removed");
                self.triggers.retain(|_, trigger| route == Route::Sql || trigger.spec.job != job);
                self.allow_cancel(|firing| firing.job == job);
            }
            Step::SetCalendar(_, calendar) => {
                self.calendar = calendar;
                let users = self.triggers.values_mut().filter(|one| one.spec.uses_calendar);
                users.for_each(|trigger| trigger.replan(now, true));
            }

            Step::Add(route, trigger, draft) => {
                assert!(!self.triggers.contains_key(&trigger), "a key was taken twice");
                if route == Route::Api {
                    self.declare_job(draft.0);
                }
                self.add(trigger, draft).is_new = route == Route::Sql;
            }
            Step::Replace(Route::Sql, trigger, draft) => self.add(trigger, draft).is_new = true,
            Step::Replace(Route::Api, trigger, draft) => self.replace(trigger, draft),
            Step::Declare(trigger, draft) => self.declare(trigger, draft),
            Step::Remove(_, trigger) => _ = self.triggers.remove(&trigger),
            Step::Edit(_, trigger, cell) => self.edit(trigger, &[cell]),
            Step::EditAll(cell) => {
                for trigger in Vec::from_iter(self.triggers.keys().copied()) {
                    self.edit(trigger, &[cell]);
                }
            }
            Step::SetNext(trigger, next) => {
                let trigger = self.triggers.get_mut(&trigger).unwrap();
                match next {
                    None => trigger.replan(now, false),
                    Some(next) => {
                        (trigger.due, trigger.replan) = (Some(now + next), None);
                        (trigger.is_new, trigger.spent, trigger.edited) = (false, false, false);
                        // Whoever sets the next time back asks for those times again.
                        trigger.fired.retain(|&time| time < now + next);
                    }
                }
            }
            Step::SetState(only, state) => {
                let chosen = self.triggers.iter_mut();
                for (_, trigger) in chosen.filter(|(index, _)| only.is_none_or(|i| i == **index)) {
                    trigger.paused = state.to_uppercase().starts_with("PAUSED");
                    trigger.seen_complete = false;
                }
            }

            Step::Pause(route, reach) => self.pause(route, reach),
            Step::Resume(_, reach) => {
                self.standing.retain(|&pause| pause != reach && reach != Reach::All);
                for (&index, trigger) in &mut self.triggers {
                    trigger.paused &= !reach.covers(index, trigger.spec.job);
                }
            }
            Step::FireTrigger(index) => {
                let trigger = &self.triggers[&index];
                self.fire_by_hand(reply, trigger.spec.job, Some((index, trigger.life)));
            }
            Step::FireJob(job) => self.fire_by_hand(reply, job, None),
            Step::InterruptTrigger(index) => {
                self.allow_cancel(|firing| firing.trigger.is_some_and(|one| one.0 == index));
            }
            Step::InterruptJob(job) => self.allow_cancel(|firing| firing.job == job),
            Step::InterruptRun(_) => self.last_interrupt = reply,
            Step::Clock(by) => self.now += by,
            _ => {}
        }
    }

    fn allow_cancel(&mut self, chosen: impl Fn(&FiringModel) -> bool) {
        self.firings.values_mut().for_each(|firing| firing.may_cancel |= chosen(firing));
    }

    fn fire_by_hand(&mut self, reply: Reply, job: usize, trigger: Option<(usize, usize)>) {
        let Reply::Firing(id) = reply else { unreachable!() };
        self.firings.insert(id, FiringModel::new(Origin::Hand, job, trigger));
    }

    fn declare_job(&mut self, job: usize) {
        self.jobs.entry(job).or_insert(JobModel { spec: JobSpec::DECLARED, spoilt: false });
    }

    fn add(&mut self, index: usize, draft: Draft) -> &mut TriggerModel {
        let spec = draft.spec(self.now);
        let owes_past = spec.policy == MisfirePolicy::FireAll || spec.times == Times::Once;
        let from = if owes_past { spec.start } else { self.now };
        self.lives += 1;
        let trigger = TriggerModel {
            spec,
            life: self.lives,
            declared: None,
            paused: self.has_standing_pause(index, spec.job),
            may_be_paused: false,
            spent: false,
            complete: false,
            seen_complete: false,
            timeless: false,
            due: None,
            fired: BTreeSet::new(),
            latest: None,
            is_new: false,
            used: false,
            replan: Some(Replan { owed: None, floor: from, ceiling: from }),
            edited: false,
            put_off: false,
            unsettled: Vec::new(),
        };
        self.triggers.remove(&index);
        self.triggers.entry(index).or_insert(trigger)
    }

    fn replace(&mut self, index: usize, draft: Draft) {
        let new = draft.spec(self.now);
        let Some(old) = self.triggers.get(&index) else {
            self.add(index, draft);
            return;
        };
        let goes_on = (old.spec.times, old.spec.start) == (new.times, new.start);
        let was_complete = old.complete;
        self.edit(index, &draft.cells());
        if !goes_on {
            let old = self.triggers.remove(&index).unwrap();
            let new = self.add(index, draft);
            // A standing pause catches it only if it comes back from its end.
            new.paused = old.paused || (was_complete && new.paused);
            (new.life, new.declared) = (old.life, old.declared);
            (new.complete, new.may_be_paused) = (old.complete, old.may_be_paused);
        }
    }

    fn declare(&mut self, index: usize, draft: Draft) {
        self.declare_job(draft.0);
        match self.triggers.get(&index).map(|trigger| trigger.declared) {
            None => _ = self.add(index, draft),
            Some(Some(before)) if before == draft => {}
            Some(Some(_)) => self.edit(index, &[Cell::Schedule(draft.1)]),
            Some(None) => self.edit(index, &draft.cells()),
        }
        self.triggers.get_mut(&index).unwrap().declared = Some(draft);
    }

    fn edit(&mut self, index: usize, cells: &[Cell]) {
        let trigger = self.triggers.get_mut(&index).unwrap();
        let old = trigger.spec;
        cells.iter().for_each(|&cell| trigger.spec.set(cell, self.now));
        let new = trigger.spec;
        trigger.spent &= (old.times, old.start) == (new.times, new.start);
        let bounds = |spec: TriggerSpec| (spec.start, spec.end, spec.repeats, spec.uses_calendar);
        if (old.times, old.zone) != (new.times, new.zone) {
            trigger.replan(self.now, false);
        } else if bounds(old) != bounds(new) {
            trigger.replan(self.now, true);
        }
        if trigger.is_new {
            let floor = new.start.min(trigger.due.unwrap_or(self.now)).min(self.now);
            trigger.replan = Some(Replan { owed: None, floor, ceiling: self.now + 1 });
        }
        if old.job % 2 != new.job % 2 && self.standing.contains(&Reach::JobGroup(new.job % 2)) {
            trigger.paused |= !trigger.complete;
            trigger.may_be_paused = trigger.complete;
        }
    }

    fn pause(&mut self, route: Route, reach: Reach) {
        if reach.stands() && !self.standing.contains(&reach) {
            self.standing.push(reach);
        }
        let sets_the_cell = route == Route::Sql && !reach.stands();
        for (&index, trigger) in &mut self.triggers {
            if reach.covers(index, trigger.spec.job) {
                trigger.paused |= sets_the_cell || !trigger.complete;
                trigger.may_be_paused = true;
            }
        }
    }
}

impl FiringModel {
    pub fn new(origin: Origin, job: usize, trigger: Option<(usize, usize)>) -> Self {
        Self { origin, job, trigger, may_cancel: false, runs: BTreeMap::new() }
    }
}
