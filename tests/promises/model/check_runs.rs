//! Checks each run that has appeared, started or ended in a step.

use quartzite::{Concurrency, MisfirePolicy, Outcome, WhenBusy};

use super::expect::{FiringModel, Model, Origin};
use super::steps::Step;
use super::terms::{ALARM, CHAINED, EPOCH, Times, millis};
use super::world::{Journal, RunRow, Visit, World};
use super::{Verdict, ensure};

const RECOVERIES: usize = 10;

impl Model {
    pub fn check_runs(&mut self, world: &World, step: Step) -> Verdict {
        let known = self.firings.values().flat_map(|firing| firing.runs.values());
        let live: Vec<i64> = known.filter(|run| run.is_live()).map(|run| run.id).collect();
        let rows = world.runs_from(live.iter().copied().fold(self.last_run + 1, i64::min));
        let mut journal = world.journal.lock();
        for id in &live {
            ensure!(rows.iter().any(|run| run.id == *id), "a run has vanished: {id}");
        }

        self.check_interrupt(&rows, step)?;

        let (mut started, mut ended) = (Vec::new(), Vec::new());
        let last_run = self.last_run;
        for run in rows.iter().filter(|run| run.id > last_run || live.contains(&run.id)) {
            self.last_run = self.last_run.max(run.id);
            if run.id == run.firing && !self.check_firing(world, &journal, run, &rows)? {
                continue;
            }
            let Some(firing) = self.firings.get_mut(&run.firing) else {
                return Err(format!("a firing that had ended has another run: {run:?}"));
            };
            let before = firing.runs.insert(run.id, *run);
            if run.started.is_some() && before.is_none_or(|before| before.started.is_none()) {
                self.check_start(run)?;
                started.push(run.id);
            }
            ended.extend(Some(run).filter(|run| !run.is_live()));
        }

        let mut begun: Vec<i64> = journal.begun.iter().map(|begun| begun.0).collect();
        begun.sort_unstable();
        ensure!(begun == started, "handlers and rows disagree on starts: {begun:?}, {started:?}");
        for (id, visit, others) in std::mem::take(&mut journal.begun) {
            self.check_limits(id, &others, &rows)?;
            // Handlers need not begin in the order in which their runs were started.
            let clash = others.iter().find(|(id, other)| {
                self.may_not_overlap(&visit, other)
                    && (!started.contains(id) || self.may_not_overlap(other, &visit))
            });
            ensure!(clash.is_none(), "runs overlap: {visit:?} began beside {clash:?}");
        }
        let running = rows.iter().filter(|run| run.outcome == Outcome::Running).map(|run| run.id);
        ensure!(running.eq(journal.going.keys().copied()), "a run is RUNNING with no handler");

        for firing in self.firings.values_mut() {
            let waiting = firing.runs.values().find(|run| run.outcome == Outcome::Pending);
            let must_cancel = std::mem::take(&mut firing.must_cancel);
            ensure!(!must_cancel || waiting.is_none(), "a removal let a held run go: {waiting:?}");
        }
        self.note_reasons_to_cancel();
        for run in ended {
            self.check_outcome(run, &mut journal, step)?;
            self.check_next_attempt(run)?;
        }
        self.end_firings();
        self.check_enqueued()
    }

    /// Checks that an interrupt has left no waiting run in a firing that had begun.
    fn check_interrupt(&mut self, rows: &[RunRow], step: Step) -> Verdict {
        for run in rows {
            let Some(firing) = self.firings.get(&run.firing) else { continue };
            let is_cancelled =
                matches!(step, Step::Cancel(_)) && self.last_interrupt == Some(run.firing);
            ensure!(!is_cancelled || !run.is_live(), "a cancel left a run: {run:?}");
            let is_meant = match step {
                Step::InterruptJob(job) => firing.job == job && self.jobs.contains_key(&job),
                Step::InterruptTrigger(index) => {
                    run.trigger == Some(index) && self.trigger_of(firing).is_some()
                }
                _ => false,
            };
            if is_meant && firing.runs.values().any(|one| one.started.is_some()) {
                ensure!(
                    run.outcome != Outcome::Pending,
                    "an interrupt left a run waiting: {run:?}"
                );
                let is_retry = run.attempt > 1 && run.started.is_none();
                self.met.extend(is_retry.then_some("an interrupt cancelled a retry"));
            }
        }
        Ok(())
    }

    /// Checks a firing by its first run. False if the row only stands for something that never ran.
    fn check_firing(
        &mut self,
        world: &World,
        journal: &Journal,
        run: &RunRow,
        rows: &[RunRow],
    ) -> Result<bool, String> {
        match (self.firings.get(&run.firing), run.trigger) {
            (Some(firing), _) if !firing.runs.is_empty() => return Ok(true),
            (Some(_), _) => {}
            (None, Some(index)) if run.outcome == Outcome::Skipped => {
                return self.check_dropped_times(world, run, index).map(|()| false);
            }
            // It is the cause of an alarm about a faulty trigger.
            (None, Some(_)) if run.outcome == Outcome::Failed && run.started.is_none() => {
                return Ok(false);
            }
            (None, Some(index)) => self.check_due_time(run, index)?,
            (None, None) => {
                let parent = journal.parents.get(&run.firing).copied();
                let parent = parent.or_else(|| world.parent_of_pending(run.firing));
                let origin = if run.job == ALARM { Origin::Alarm } else { Origin::Chain };
                if origin == Origin::Alarm {
                    self.alarmed.extend(parent);
                } else {
                    ensure!(run.job == CHAINED, "a job fired for no reason: {run:?}");
                    self.chains = (self.chains.0 - 1, self.chains.1 - 1);
                    self.met.insert("a chained job fired");
                }
                if !self.jobs.contains_key(&run.job) {
                    return Ok(false);
                }
                let root = parent.and_then(|parent| *self.roots.get(&parent)?);
                let firing = FiringModel { root, ..FiringModel::new(origin, run.job, None) };
                self.firings.insert(run.firing, firing);
            }
        }
        self.roots.insert(run.firing, self.firings[&run.firing].root);
        let firsts = rows.iter().filter(|one| one.firing == run.firing && one.attempt == 1);
        // An enqueued firing is one run until it starts.
        let is_enqueued = self.firings[&run.firing].origin == Origin::Enqueue;
        let shards = if is_enqueued { 1 } else { self.jobs[&run.job].spec.shards };
        ensure!(firsts.map(|one| one.shard).eq(0..shards), "a firing has wrong shards: {run:?}");
        Ok(true)
    }

    fn check_due_time(&mut self, run: &RunRow, index: usize) -> Verdict {
        let (now, time) = (self.now, run.scheduled / 1000 - EPOCH);
        let sound = self.triggers.get(&index).is_some_and(|trigger| !self.is_bad(trigger));
        ensure!(sound, "a bad or removed trigger fired: {run:?}");
        self.triggers.get_mut(&index).unwrap().choose_after_drop(Some(time));
        ensure!(!self.must_drop_missed(index), "a time that came during a pause fired: {run:?}");
        let misfired = self.has_misfired(index);
        let trigger = self.triggers.get_mut(&index).unwrap();
        let spec = trigger.spec;
        ensure!(trigger.fired.insert(time), "a time fired twice: t{index} at {time}");
        ensure!(trigger.due == Some(time), "a wrong time fired: {time}, not {:?}", trigger.due);
        ensure!(run.job == spec.job, "a wrong job fired: {run:?}");
        ensure!(!misfired || spec.policy != MisfirePolicy::Skip, "a misfire ran: {run:?}");
        let after = if spec.policy == MisfirePolicy::FireAll { time } else { now };
        trigger.due =
            spec.first_from(after + 1, self.calendar).filter(|_| spec.times != Times::Once);
        (trigger.used, trigger.spent) = (true, spec.times == Times::Once);
        // One catch-up stands for all the times until now.
        trigger.latest = trigger.latest.max(Some(if misfired { after } else { time }));
        self.met.extend(misfired.then_some("a misfire was caught up"));
        let firing = FiringModel::new(Origin::Schedule, run.job, Some((index, trigger.life)));
        self.firings.insert(run.firing, firing);
        Ok(())
    }

    pub fn has_misfired(&self, index: usize) -> bool {
        let trigger = &self.triggers[&index];
        trigger.due.is_some_and(|due| {
            let following = trigger.spec.first_from(due + 1, self.calendar);
            self.now - due > 60 || following.is_some_and(|time| time <= self.now)
        })
    }

    fn check_start(&mut self, run: &RunRow) -> Verdict {
        let firing = &self.firings[&run.firing];
        let trigger = self.trigger_of(firing);
        ensure!(!self.is_held_by_pause(run), "a paused run started: {run:?}");
        ensure!(trigger.is_some() == run.trigger.is_some(), "a removed trigger ran: {run:?}");
        ensure!(self.sound_job(run.job).is_some(), "a bad job ran: {run:?}");
        ensure!(run.due <= millis(self.now), "a run started early: {run:?}");
        self.met.extend(self.is_under_pause(run).then_some(match firing.origin {
            Origin::Alarm => "an alarm got through a pause",
            _ => "a paused trigger was fired by hand",
        }));
        self.met.extend((run.shard > 0).then_some("a later shard ran"));
        Ok(())
    }

    pub fn may_not_overlap(&self, new: &Visit, old: &Visit) -> bool {
        new.firing != old.firing
            && match self.jobs[&new.job].spec.concurrency {
                Concurrency::PerJob => new.job == old.job,
                Concurrency::PerTrigger => new.trigger.is_some() && new.trigger == old.trigger,
                _ => false,
            }
    }

    /// Whether this job, or the one that this trigger has now, has this `when_busy`.
    fn is_ruled_by(&self, when_busy: WhenBusy, job: usize, trigger: Option<usize>) -> bool {
        let present = trigger.and_then(|index| self.triggers.get(&index)).map(|one| one.spec.job);
        let waiting = self.firings.values().filter(|firing| {
            firing.origin == Origin::Hand
                && firing.trigger.is_some_and(|one| Some(one.0) == trigger)
        });
        let jobs = present.into_iter().chain([job]).chain(waiting.map(|firing| firing.job));
        jobs.filter_map(|job| self.sound_job(job))
            .any(|spec| spec.when_busy == when_busy && spec.concurrency != Concurrency::Allow)
    }

    fn note_reasons_to_cancel(&mut self) {
        for id in Vec::from_iter(self.firings.keys().copied()) {
            let firing = &self.firings[&id];
            let trigger = firing.trigger.map(|trigger| trigger.0);
            let removed = trigger.is_some() && self.trigger_of(firing).is_none();
            let reason = removed
                || self.last_interrupt == Some(id)
                || self.is_ruled_by(WhenBusy::Replace, firing.job, trigger);
            self.firings.get_mut(&id).unwrap().may_cancel |= reason;
        }
    }

    fn check_outcome(&mut self, run: &RunRow, journal: &mut Journal, step: Step) -> Verdict {
        let firing = &self.firings[&run.firing];
        let handler = journal.ended.remove(&run.id);
        let (fits, situation) = match run.outcome {
            Outcome::Succeeded => (handler == Some(Some(true)), "a run succeeded"),
            Outcome::Failed => (handler == Some(Some(false)), "a run failed"),
            Outcome::TimedOut => (handler == Some(Some(false)), "a run timed out"),
            Outcome::Lost => (handler == Some(None), "a run was lost"),
            Outcome::Interrupted => (
                handler == Some(Some(false)) && matches!(step, Step::Restart(_) | Step::Outage(_)),
                "a shutdown interrupted a run",
            ),
            Outcome::Cancelled => {
                (handler != Some(Some(true)) && firing.may_cancel, "a run was cancelled")
            }
            _ => {
                let skips = self.is_ruled_by(WhenBusy::Skip, run.job, None);
                let is_new = firing.origin != Origin::Schedule && run.attempt == 1;
                (handler.is_none() && skips && is_new, "a pending run was skipped")
            }
        };
        ensure!(fits, "an outcome has no reason: {run:?}; the handler said {handler:?}");
        self.met.insert(situation);
        Ok(())
    }

    fn check_next_attempt(&mut self, run: &RunRow) -> Verdict {
        let firing = &self.firings[&run.firing];
        let shard = || firing.runs.values().filter(|one| one.shard == run.shard);
        let before = |outcomes: &[Outcome]| {
            shard().filter(|one| one.id < run.id && outcomes.contains(&one.outcome)).count()
        };
        let removed = run.trigger.is_some() && self.trigger_of(firing).is_none();
        let job = self.jobs.get(&run.job).filter(|_| !removed);
        let failures = [Outcome::Failed, Outcome::TimedOut];
        let owed = job.is_some_and(|job| match run.outcome {
            Outcome::Failed | Outcome::TimedOut => before(&failures) < job.spec.retries as usize,
            Outcome::Interrupted => job.spec.recover,
            Outcome::Lost => job.spec.recover && before(&[Outcome::Lost]) < RECOVERIES,
            _ => false,
        });
        let next = shard().filter(|one| one.attempt == run.attempt + 1).count();
        ensure!(next == usize::from(owed), "a wrong number of attempts follow: {next} to {run:?}");
        if run.outcome == Outcome::Succeeded {
            let (retried, recovered) = (before(&failures) > 0, before(&[Outcome::Lost]) > 0);
            self.met.extend(retried.then_some("a retry succeeded"));
            self.met.extend(recovered.then_some("a recovery succeeded"));
        }
        Ok(())
    }

    /// Forgets the firings that have ended, and counts the chained ones that they owe.
    fn end_firings(&mut self) {
        let is_live = |(_, firing): &(i64, FiringModel)| firing.runs.values().any(RunRow::is_live);
        let over;
        (self.firings, over) = std::mem::take(&mut self.firings).into_iter().partition(is_live);
        for (id, firing) in over {
            let runs = || firing.runs.values();
            let is_last =
                |run: &&RunRow| !runs().any(|one| one.shard == run.shard && one.id > run.id);
            let succeeded = runs().filter(is_last).all(|run| run.outcome == Outcome::Succeeded);
            let failed = runs().filter(is_last).any(|run| run.outcome.is_failure());
            let chains = self.jobs.get(&firing.job).is_some_and(|job| {
                (succeeded && job.spec.on_success) || (failed && job.spec.on_failure)
            });
            // After a `DELETE`, the firing ends when a scheduler looks, by the job as it is then.
            let unsure = failed && firing.trigger.is_some() && self.trigger_of(&firing).is_none();
            self.failed.extend((failed && firing.origin != Origin::Alarm).then_some(id));
            self.chains.0 += i64::from(chains && !unsure);
            self.chains.1 += i64::from(chains || unsure);
        }
    }
}
