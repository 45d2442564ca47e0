//! The model: what the design says that each step does.

use std::collections::{BTreeMap, BTreeSet};

use quartzite::{Concurrency, MisfirePolicy};

use super::pauses::{Missed, Pauses};
use super::perform::Reply;
use super::queues::Queues;
use super::record::Record;
use super::steps::{Lift, Route, Step};
use super::terms::{
    ALARM, CHAINED, Cell, Draft, Excluded, FIRST_GROUPS, Groups, JobSpec, Limits, Reach, Request,
    Times, TriggerSpec,
};
use super::world::RunRow;
use super::{Verdict, ensure};

pub struct JobModel {
    pub spec: JobSpec,
    pub spoilt: bool,
}

pub struct TriggerModel {
    pub spec: TriggerSpec,
    /// Tells it from earlier triggers of the same name.
    pub life: usize,
    pub declared: Option<Draft>,
    /// Whether it had an error after the last step.
    pub faulty: bool,
    /// Whether it then had no time left, no run pending or going, and no error.
    pub finished: bool,
    /// Whether SQL has made it `COMPLETE`, so that an edit of its calendar does not revive it.
    pub retired: bool,
    pub missed: Option<Missed>,
    /// What its next time may be, if it has just dropped its missed times.
    pub after_drop: Vec<Option<i64>>,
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
    Enqueue,
    Chain,
    Alarm,
}

pub struct FiringModel {
    pub origin: Origin,
    pub job: usize,
    /// Its trigger, and that trigger's life.
    pub trigger: Option<(usize, usize)>,
    /// Whether something has happened that is a reason to cancel it.
    pub may_cancel: bool,
    /// The trigger whose pause holds the chain that it belongs to, and that trigger's life.
    pub root: Option<(usize, usize)>,
    /// Whether schedulers with a free worker have just passed it over for a pause.
    pub is_seen_held: bool,
    /// Whether the trigger that held it then has been removed.
    pub must_cancel: bool,
    /// What it was last enqueued with.
    pub request: Option<Request>,
    pub runs: BTreeMap<i64, RunRow>,
}

pub struct Model {
    pub now: i64,
    pub jobs: BTreeMap<usize, JobModel>,
    pub triggers: BTreeMap<usize, TriggerModel>,
    pub calendar: Excluded,
    pub groups: Groups,
    pub pauses: Pauses,
    pub queues: Queues,
    /// How many pauses the latest resume lifted.
    pub lifted: usize,
    pub record: Record,
    /// The actor of a change that names none.
    pub role: Option<&'static str>,
    /// The root of every firing so far.
    pub roots: BTreeMap<i64, Option<(usize, usize)>>,
    /// The firings that have failed, and those that an alarm has told of.
    pub failed: BTreeSet<i64>,
    pub alarmed: BTreeSet<i64>,
    /// The firings that have not ended.
    pub firings: BTreeMap<i64, FiringModel>,
    pub last_run: i64,
    /// It may name a chained firing that the model has yet to see.
    pub last_interrupt: Option<i64>,
    /// The fewest and the most chained firings that are still to be seen.
    pub chains: (i64, i64),
    /// The situations that this sequence has met.
    pub met: BTreeSet<&'static str>,
    lives: usize,
}

impl TriggerModel {
    /// Makes this its next time, if the missed times that it has just dropped can have led there.
    pub fn choose_after_drop(&mut self, next: Option<i64>) {
        if std::mem::take(&mut self.after_drop).contains(&next) {
            self.due = next;
        }
    }

    pub fn retire(&mut self) {
        (self.due, self.replan, self.retired) = (None, None, true);
        (self.is_new, self.edited, self.put_off) = (false, false, false);
    }

    fn replan(&mut self, now: i64, keeps_owed: bool) {
        self.retired = false;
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
    pub fn new(role: Option<&'static str>) -> Self {
        let alarm = JobSpec { concurrency: Concurrency::Allow, ..JobSpec::DECLARED };
        Self {
            now: 0,
            jobs: [(ALARM, JobModel { spec: alarm, spoilt: false })].into(),
            triggers: BTreeMap::new(),
            calendar: Excluded::Missing,
            groups: FIRST_GROUPS,
            pauses: Pauses::default(),
            queues: Queues::default(),
            lifted: 0,
            record: Record::default(),
            role,
            roots: BTreeMap::new(),
            failed: BTreeSet::new(),
            alarmed: BTreeSet::new(),
            firings: BTreeMap::new(),
            last_run: 0,
            last_interrupt: None,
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

    pub fn paused_triggers(&self) -> Vec<usize> {
        self.triggers.keys().copied().filter(|&index| self.is_paused(index)).collect()
    }

    /// The index of a trigger that is still in this life.
    pub fn living(&self, trigger: Option<(usize, usize)>) -> Option<usize> {
        let (index, life) = trigger?;
        self.triggers.get(&index).filter(|trigger| trigger.life == life).map(|_| index)
    }

    /// A firing's trigger, unless it has none or that has been removed.
    pub fn trigger_of(&self, firing: &FiringModel) -> Option<&TriggerModel> {
        self.triggers.get(&self.living(firing.trigger)?)
    }

    pub fn apply(&mut self, step: Step, reply: &Reply) -> Verdict {
        let were_held = self.held_triggers();
        self.last_interrupt.take_if(|_| matches!(step, Step::Cancel(_)));
        let is_refused = *reply == Reply::Refused;
        let accepted = match step {
            Step::Pause(route, reach, wish) => self.pause(route, reach, wish),
            Step::SetEnd(reach, length) => self.set_end(reach, length),
            Step::Resume(route, reach) => self.resume(route, reach, Lift::PLAIN).is_some(),
            Step::Lift(reach, lift) => {
                self.resume(Route::Api, reach, lift).map(|lifted| self.lifted = lifted).is_some()
            }
            Step::SetState(only, state) => {
                let chosen = self.members(only.map_or(Reach::All, Reach::Trigger));
                chosen.iter().for_each(|&index| self.set_state(index, state));
                !chosen.is_empty()
            }
            Step::DeclareEmpty(group) => {
                let expected = Reply::Count(self.declare_empty(group));
                ensure!(*reply == expected, "a declaration miscounts: {reply:?}, not {expected:?}");
                true
            }
            Step::FireTrigger(_) | Step::FireJob(_) => self.fire_by_hand(step, reply),
            Step::Enqueue(_, request) => self.enqueue(request, reply)?,
            _ if is_refused => false,
            _ => {
                self.apply_accepted(step, reply);
                true
            }
        };
        ensure!(accepted != is_refused, "a step was wrongly accepted or refused: {reply:?}");
        let lift = if let Step::Lift(_, lift) = step { lift } else { Lift::PLAIN };
        self.note_missed_times(&were_held, self.now, lift);
        if !matches!(step, Step::Clock(_) | Step::Outage(_) | Step::Work(_) | Step::Rest) {
            for missed in self.triggers.values_mut().filter_map(|one| one.missed.as_mut()) {
                missed.until = missed.until.min(self.now);
                missed.at_most_until = missed.at_most_until.max(self.now);
            }
        }
        self.firings.values_mut().for_each(|firing| firing.is_seen_held = false);
        Ok(())
    }

    /// For the steps whose refusals the model does not predict.
    fn apply_accepted(&mut self, step: Step, reply: &Reply) {
        let now = self.now;
        match step {
            Step::StoreJob(job, spec) => {
                self.move_job(job, spec.queue);
                self.jobs.insert(job, JobModel { spec, spoilt: false });
            }
            Step::SetLimits(_, queue, limits) => self.set_limits(queue, limits),
            Step::RemoveLimits(_, queue) => self.set_limits(queue, Limits::default()),
            Step::SetConcurrency(_, job, concurrency, when_busy) => {
                let spec = &mut self.jobs.get_mut(&job).unwrap().spec;
                (spec.concurrency, spec.when_busy) = (concurrency, when_busy);
            }
            Step::SpoilJob(job, spoilt) => self.jobs.get_mut(&job).unwrap().spoilt = spoilt,
            Step::RemoveJob(route, job) => {
                self.move_job(job, 0);
                self.jobs.remove(&job);
                let chains = |one: &JobModel| one.spec.on_success || one.spec.on_failure;
                let is_needed = job == CHAINED && self.jobs.values().any(chains);
                assert!(route == Route::Sql || !is_needed, "a job that is chained to was removed");
                if route == Route::Api {
                    self.members(Reach::Job(job)).into_iter().for_each(|index| self.remove(index));
                }
                self.allow_cancel(|firing| firing.job == job);
            }
            Step::SetCalendar(_, calendar) => {
                self.calendar = calendar;
                let users =
                    self.triggers.values_mut().filter(|one| one.spec.uses_calendar && !one.retired);
                users.for_each(|trigger| trigger.replan(now, true));
            }

            Step::Add(route, trigger, draft) => {
                assert!(!self.triggers.contains_key(&trigger), "a key was taken twice");
                if route == Route::Api {
                    self.declare_job(draft.0);
                }
                self.add(trigger, draft).is_new = route == Route::Sql;
            }
            Step::Replace(Route::Sql, trigger, draft) => {
                self.remove(trigger);
                self.add(trigger, draft).is_new = true;
            }
            Step::Replace(Route::Api, trigger, draft) => self.replace(trigger, draft),
            Step::Declare(trigger, draft) => self.declare(trigger, draft),
            Step::Remove(_, trigger) => self.remove(trigger),
            Step::Regroup(trigger) => {
                self.groups[trigger] = 1 - self.groups[trigger];
                self.pauses.catch_again(trigger);
            }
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
                        (trigger.retired, trigger.missed) =
                            (false, trigger.missed.map(Missed::in_doubt));
                        // Whoever sets the next time back asks for those times again.
                        trigger.fired.retain(|&time| time < now + next);
                    }
                }
            }

            Step::InterruptTrigger(index) => {
                self.allow_cancel(|firing| firing.trigger.is_some_and(|one| one.0 == index));
            }
            Step::InterruptJob(job) => self.allow_cancel(|firing| firing.job == job),
            Step::InterruptRun(_) | Step::Cancel(_) => self.last_interrupt = reply.firing(),
            Step::Clock(by) | Step::Outage(by) => {
                self.now += by;
                self.begin_rate_windows();
                self.end_pauses();
            }
            _ => {}
        }
    }

    /// A job takes its triggers with it to another queue.
    fn move_job(&mut self, job: usize, queue: usize) {
        if self.queue_of_job(job) != queue {
            self.members(Reach::Job(job))
                .into_iter()
                .for_each(|index| self.pauses.catch_again(index));
        }
    }

    fn allow_cancel(&mut self, chosen: impl Fn(&FiringModel) -> bool) {
        self.firings.values_mut().for_each(|firing| firing.may_cancel |= chosen(firing));
    }

    /// False if it is refused, which no pause is a reason for.
    fn fire_by_hand(&mut self, step: Step, reply: &Reply) -> bool {
        let (job, trigger) = match step {
            Step::FireTrigger(index) => match self.triggers.get(&index) {
                Some(trigger) => (trigger.spec.job, Some((index, trigger.life))),
                None => return false,
            },
            Step::FireJob(job) => (job, None),
            _ => unreachable!("{step:?} fires nothing"),
        };
        let root = trigger.filter(|&(index, _)| !self.is_held(index));
        let firing = FiringModel { root, ..FiringModel::new(Origin::Hand, job, trigger) };
        self.firings.extend(reply.firing().map(|id| (id, firing)));
        self.sound_job(job).is_some()
    }

    fn remove(&mut self, index: usize) {
        self.forget_pauses_of(index);
        self.triggers.remove(&index);
    }

    /// Returns how many triggers it removes.
    fn declare_empty(&mut self, group: usize) -> usize {
        let mut dropped = self.members(Reach::TriggerGroup(group));
        dropped.retain(|index| self.triggers[index].declared.is_some());
        let (kept, dropped): (Vec<_>, Vec<_>) =
            dropped.into_iter().partition(|&index| self.pauses.has_own(index));
        self.met.extend(kept.first().map(|_| "a declaration kept a paused trigger"));
        dropped.iter().for_each(|&index| self.remove(index));
        dropped.len()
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
            faulty: false,
            finished: false,
            retired: false,
            missed: None,
            after_drop: Vec::new(),
            spent: false,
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
        self.edit(index, &draft.cells());
        if !goes_on {
            let old = self.triggers.remove(&index).unwrap();
            let new = self.add(index, draft);
            (new.life, new.declared, new.finished) = (old.life, old.declared, old.finished);
            new.missed = old.missed.map(Missed::in_doubt);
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
        if old.job != new.job {
            self.pauses.catch_again(index);
        }
    }
}

impl FiringModel {
    pub fn new(origin: Origin, job: usize, trigger: Option<(usize, usize)>) -> Self {
        Self {
            origin,
            job,
            trigger,
            root: trigger,
            is_seen_held: false,
            must_cancel: false,
            may_cancel: false,
            request: None,
            runs: BTreeMap::new(),
        }
    }
}
