//! Checks each trigger after a step, and that nothing is left undone at rest.

use quartzite::{Concurrency, MisfirePolicy, Outcome, TriggerInfo, TriggerState, WhenBusy};

use super::expect::{Model, Origin, Replan};
use super::steps::Step;
use super::terms::{EPOCH, Reach, Times, millis};
use super::world::{Visit, WORKERS, World};
use super::{Verdict, ensure};

/// Before any time that a sequence reaches.
const LONG_AGO: i64 = -1_000_000;

impl Model {
    pub fn check_triggers(&mut self, world: &World, step: Step) -> Verdict {
        let rows = world.triggers();
        ensure!(rows.keys().eq(self.triggers.keys()), "wrong triggers exist: {:?}", rows.keys());
        let cells = world.states();
        for (&index, row) in &rows {
            self.note_whether_finished(index, row);
            self.check_pause(index, row)?;
            self.check_error(index, row)?;
            if matches!(step, Step::Work(_) | Step::Rest | Step::Clock(_) | Step::Outage(_)) {
                let trigger = self.triggers.get_mut(&index).unwrap();
                // A faulty row cannot take up an edit, and may still hold a time from before one.
                let held = row.next_fire_time.map(|time| time.timestamp() - EPOCH);
                trigger.unsettled.retain(|&was| row.error.is_some() && was == held);
                trigger.is_new &= row.error.is_some();
                trigger.edited &= row.error.is_some();
                trigger
                    .missed
                    .take_if(|missed| held.is_none_or(|next| next > missed.at_most_until));
            }
            self.check_next_time(index, row, step)?;
        }
        if step == Step::Rest {
            for (index, cell) in cells {
                let state = rows[&index].state;
                ensure!(cell == state.to_string(), "a state is stale: t{index} {cell}, {state}");
                self.check_state_at_rest(world, index, &rows[&index])?;
            }
            self.check_runs_at_rest(world)?;
        }
        Ok(())
    }

    /// The next time and the error that this rests on are checked by themselves.
    fn note_whether_finished(&mut self, index: usize, row: &TriggerInfo) {
        let is_busy = self.firings.values().any(|one| self.living(one.trigger) == Some(index));
        let finished = row.next_fire_time.is_none() && row.error.is_none() && !is_busy;
        let trigger = self.triggers.get_mut(&index).unwrap();
        self.met.extend((trigger.finished && !finished).then_some("a finished trigger came back"));
        (trigger.finished, trigger.faulty) = (finished, row.error.is_some());
    }

    fn check_error(&mut self, index: usize, row: &TriggerInfo) -> Verdict {
        let trigger = &self.triggers[&index];
        let (bad, error, paused) = (self.is_bad(trigger), &row.error, self.is_paused(index));
        // The one time of a `once` may have been moved by hand, to where an edit excludes it.
        let moved = trigger.spec.times == Times::Once && trigger.due != Some(trigger.spec.start);
        let never_fires = trigger.spec.first_from(LONG_AGO, self.calendar).is_none()
            || (moved && error.as_ref().is_some_and(|error| error.contains("never fires")));
        // Nothing needs to look at the job of a trigger that has finished.
        let finished = trigger.finished || (paused && row.next_fire_time.is_none());
        ensure!(!bad || finished || error.is_some(), "a bad row has no error: t{index}");
        ensure!(bad || never_fires || error.is_none(), "a sound row has an error: {error:?}");
        let shown = row.state == TriggerState::Error;
        ensure!(shown == (error.is_some() && !paused), "ERROR is wrong: t{index} {error:?}");
        self.met.extend((bad && paused).then_some("a bad row stayed paused"));
        self.met.extend(shown.then_some("a bad row went to ERROR"));
        Ok(())
    }

    fn check_next_time(&mut self, index: usize, row: &TriggerInfo, step: Step) -> Verdict {
        let next = row.next_fire_time.map(|time| time.timestamp() - EPOCH);
        let (now, calendar) = (self.now, self.calendar);
        let fires = matches!(step, Step::Work(_) | Step::Rest | Step::Fire);
        self.triggers.get_mut(&index).unwrap().choose_after_drop(next);
        let may_drop = fires && self.may_drop_times(index);
        let trigger = self.triggers.get_mut(&index).unwrap();
        let (spec, due) = (trigger.spec, trigger.due);
        // An edit has taken away the time that it missed, or it missed none.
        trigger.missed = trigger.missed.map(|missed| match next {
            Some(next) if next <= missed.until => missed,
            _ => missed.in_doubt(),
        });
        if row.error.is_some() {
            // A next time that could not be worked out is counted from the correction.
            if next.is_none() && (due.is_some() || trigger.replan.is_some()) {
                let floor = due.map_or(now, |due| due.min(now));
                trigger.replan.get_or_insert(Replan { owed: None, floor, ceiling: now }).owed =
                    None;
            }
            if let Some(replan) = &mut trigger.replan {
                // A new trigger's start still fires when it is a second old.
                let just_started = trigger.is_new && spec.start == now - 1;
                replan.floor = replan.floor.min(now - i64::from(just_started));
                replan.ceiling = replan.ceiling.max(now + 1);
            }
            trigger.put_off = trigger.edited;
            trigger.unsettled.push(due);
            return Ok(());
        }
        // A fault may have put an edit off until now, and the clock may have gone back meanwhile
        // behind a firing that was owed.
        if trigger.put_off && next != due && due > Some(now) {
            trigger.replan.get_or_insert(Replan { owed: None, floor: now, ceiling: now + 1 });
        }
        trigger.put_off = false;
        if let Some(replan) = trigger.replan.take() {
            self.check_replan(index, replan, next)?;
        } else if next != due {
            let following =
                spec.first_from(now + 1, calendar).filter(|_| spec.times != Times::Once);
            ensure!(may_drop && next == following, "a next time moved: t{index} {due:?}, {next:?}");
            (trigger.used, trigger.latest) = (true, trigger.latest.max(Some(now)));
            trigger.spent = spec.times == Times::Once;
            self.met.insert("due times were dropped");
        }
        let trigger = self.triggers.get_mut(&index).unwrap();
        trigger.due = next;
        trigger.unsettled.push(next);
        Ok(())
    }

    fn may_drop_times(&self, index: usize) -> bool {
        let trigger = &self.triggers[&index];
        let skips_when_busy = self.sound_job(trigger.spec.job).is_some_and(|job| {
            job.when_busy == WhenBusy::Skip && job.concurrency != Concurrency::Allow
        });
        let skips_misfire = trigger.spec.policy == MisfirePolicy::Skip && self.has_misfired(index);
        let is_due = trigger.due.is_some_and(|due| due <= self.now);
        is_due && !self.is_held(index) && (skips_when_busy || skips_misfire)
    }

    fn check_replan(&mut self, index: usize, replan: Replan, next: Option<i64>) -> Verdict {
        let (trigger, calendar) = (&self.triggers[&index], self.calendar);
        let spec = trigger.spec;
        if trigger.spent {
            ensure!(next.is_none(), "a spent once came back: t{index} {next:?}");
            return Ok(());
        }
        if replan.owed.is_some_and(|owed| spec.first_from(owed, calendar) == Some(owed)) {
            ensure!(next == replan.owed, "an edit lost a firing: t{index} {replan:?}, {next:?}");
            self.met.insert("a firing stayed owed through an edit");
            return Ok(());
        }
        let unchanged = trigger.unsettled.contains(&next) || next == trigger.due;
        let fits = |time| spec.first_from(time, calendar) == Some(time);
        // A `once` may keep a time that was set by hand.
        let once = spec.times == Times::Once;
        if unchanged && next.is_some_and(|next| once || next <= self.now || fits(next)) {
            return Ok(());
        }
        if let Some(next) = next {
            let fits =
                spec.first_from(next, calendar) == Some(next) && (once || next >= replan.floor);
            ensure!(fits, "an edit gave a wrong time: t{index} {replan:?}, {next}");
            ensure!(!trigger.fired.contains(&next), "an edit gave a fired time: t{index} {next}");
        }
        let from = if once && !trigger.used { LONG_AGO } else { replan.ceiling };
        let from = trigger.latest.map_or(from, |last| from.max(last + 1));
        if let Some(latest) = spec.first_from(from, calendar) {
            let kept = next.is_some_and(|next| next <= latest);
            ensure!(kept, "an edit passed over a time: t{index} {latest}, {next:?}");
        }
        Ok(())
    }

    /// Whether a run has a reason not to start yet: every worker is taken, or it would overlap.
    fn must_wait(&self, world: &World, visit: Visit) -> bool {
        let going = &world.journal.lock().going;
        going.len() - world.firings.len() == WORKERS.iter().sum::<usize>()
            || going.values().any(|other| self.may_not_overlap(&visit, other))
            || self.is_behind_a_limit(&visit)
    }

    fn check_state_at_rest(&mut self, world: &World, index: usize, row: &TriggerInfo) -> Verdict {
        let (trigger, state) = (&self.triggers[&index], row.state);
        let (paused, complete) = (self.is_paused(index), state == TriggerState::Complete);
        let acquired = world.acquired.iter().any(|one| one.key().name() == row.trigger.key.name());
        ensure!(state != TriggerState::Acquired || acquired, "ACQUIRED has no owner: t{index}");
        if row.error.is_some() || self.is_bad(trigger) {
            return Ok(());
        }
        let visit = Visit { firing: 0, job: trigger.spec.job, trigger: Some(index) };
        // A due retry goes before its trigger's next firing, and may be waiting on another job.
        let mut runs = self.firings.values().flat_map(|firing| firing.runs.values());
        let behind_a_retry = runs.any(|run| {
            let is_due = run.outcome == Outcome::Pending && run.due <= millis(self.now);
            // A run that is waiting its turn learns of a pause only when that turn comes.
            let is_held = self.is_held_by_pause(run) && !paused;
            let is_ready = !is_held && self.sound_job(run.job).is_some();
            run.trigger == Some(index) && is_due && is_ready
        });
        let must_wait = behind_a_retry || self.must_wait(world, visit);
        ensure!(must_wait || !state.is_blocked(), "BLOCKED has no run behind it: t{index}");
        let is_due = trigger.due.is_some_and(|due| due <= self.now);
        let is_limited = self.may_be_at_limit(self.queue_of_job(trigger.spec.job));
        let excused = must_wait || is_limited || paused || state == TriggerState::Acquired;
        ensure!(!is_due || excused, "a due trigger has not fired: t{index} {state}");

        let names = |name: Option<(usize, usize)>| name.is_some_and(|name| name.0 == index);
        let mut own = self.firings.values().filter(|firing| names(firing.trigger));
        let finished = trigger.due.is_none() && own.clone().next().is_none();
        let busy = trigger.due.is_some() || own.any(|firing| self.trigger_of(firing).is_some());
        ensure!(!finished || paused || complete, "it is not COMPLETE: t{index}");
        ensure!(!busy || !complete, "it is COMPLETE too soon: t{index}");
        self.met.extend((is_due && paused).then_some("a pause held a due trigger"));
        self.met.extend(state.is_blocked().then_some("a trigger was blocked"));
        Ok(())
    }

    fn check_runs_at_rest(&mut self, world: &World) -> Verdict {
        ensure!(self.chains.0 <= 0, "a chained job has not fired");
        ensure!(self.chains.1 >= 0, "a chained job has fired too often");
        self.chains = (0, 0);
        let unheard = self.failed.difference(&self.alarmed).next();
        ensure!(unheard.is_none(), "a failure has raised no alarm: firing {unheard:?}");
        let mut seen_held = Vec::new();
        let runs = self.firings.values().flat_map(|firing| firing.runs.values());
        let pending = runs.filter(|run| run.outcome == Outcome::Pending);
        for run in pending.clone() {
            let removed =
                run.trigger.is_some() && self.trigger_of(&self.firings[&run.firing]).is_none();
            ensure!(!removed && self.jobs.contains_key(&run.job), "an orphan is pending: {run:?}");
            if run.due > millis(self.now) || self.sound_job(run.job).is_none() {
                continue;
            }
            let visit = Visit { firing: run.firing, job: run.job, trigger: run.trigger };
            let held = self.is_held_by_pause(run);
            // A trigger's runs keep their order, and one of its former job may be waiting on that.
            let is_behind = pending.clone().any(|other| {
                let ahead = Visit { firing: other.firing, job: other.job, trigger: other.trigger };
                (other.due, other.firing) < (run.due, run.firing)
                    && other.job != run.job
                    && self.may_not_overlap(&visit, &ahead)
                    && self.sound_job(other.job).is_some()
                    && self.must_wait(world, ahead)
            });
            let queue = self.queue_of_run(run);
            let is_limited = self.may_be_at_limit(queue);
            self.met.extend((is_limited && !held).then_some("a limit held a pending run"));
            let by_queue = held && self.pauses.all.contains_key(&Reach::Queue(queue));
            self.met.extend(by_queue.then_some("a queue's pause held a pending run"));
            ensure!(
                held || is_limited || is_behind || self.must_wait(world, visit),
                "a due run has not started: {run:?}"
            );
            self.met.extend(held.then_some("a pause held a pending run"));
            if held && self.firings[&run.firing].origin == Origin::Chain {
                let by_job = self.pauses.all.keys().any(|one| one.contains(Reach::Job(run.job)));
                self.met.extend((!by_job).then_some("a pause held a chained run by its trigger"));
                let has_waited = self.must_wait(world, visit) || is_behind || is_limited;
                let is_alone = self.firings[&run.firing].runs.len() == 1;
                seen_held.extend((!has_waited && is_alone).then_some(run.firing));
            }
        }
        for (id, firing) in &mut self.firings {
            firing.is_seen_held = seen_held.contains(id);
        }
        Ok(())
    }
}
