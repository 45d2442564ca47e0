//! Checks what the store says about pauses, and what it answers to a pause or a resume.

use quartzite::{MisfirePolicy, PauseInfo, Scope, TriggerInfo};

use super::expect::Model;
use super::perform::Reply;
use super::steps::{Lift, Route, Step};
use super::terms::{Reach, Times, instant, scope};
use super::world::{RunRow, World};
use super::{Verdict, ensure};

impl Model {
    pub fn check_pause(&self, index: usize, row: &TriggerInfo) -> Verdict {
        let (paused, state) = (self.is_paused(index), row.state);
        ensure!(!paused || state.is_paused(), "a pause is lost: t{index} {state}");
        ensure!(paused || !state.is_paused(), "a pause has no cause: t{index}");
        let expected = if paused { self.pauses_on(index) } else { Vec::new() };
        self.check_list("a trigger lists wrong pauses", &row.pauses, &expected)
    }

    fn check_list(&self, kind: &str, listed: &[PauseInfo], expected: &[Reach]) -> Verdict {
        let expected: Vec<_> = expected.iter().map(|&one| (one, self.pauses.all[&one])).collect();
        let has_all = expected.iter().all(|&(reach, terms)| {
            listed.iter().any(|info| {
                info.scope == scope(reach, &self.groups)
                    && info.reason.as_deref() == terms.reason
                    && info.paused_by.as_deref() == terms.by
                    && info.paused_time.is_some_and(|time| terms.since.is(time))
                    && info.until_time == terms.until.map(instant)
            })
        });
        ensure!(has_all && listed.len() == expected.len(), "{kind}: {listed:?}, not {expected:?}");
        Ok(())
    }

    /// `were_paused` are the triggers that read `PAUSED` before the step.
    pub fn check_answer(
        &mut self,
        world: &World,
        step: Step,
        reply: &Reply,
        were_paused: &[usize],
    ) -> Verdict {
        let listed = world.store.pauses_in(&Scope::All, usize::MAX).unwrap();
        let all = Vec::from_iter(self.pauses.all.keys().copied());
        self.check_list("wrong pauses are in force", &listed, &all)?;
        match (step, reply) {
            (_, Reply::Refused) => {}
            (Step::Pause(Route::Api, reach, _), _) => {
                let mut caught = self.members(reach);
                caught.retain(|index| self.is_paused(*index) && !were_paused.contains(index));
                let expected = Reply::Count(caught.len());
                ensure!(*reply == expected, "a pause miscounts: {reply:?}, not {expected:?}");
            }
            (Step::Resume(Route::Api, reach), _) => {
                let expected = Reply::Count(self.freed(reach, were_paused).len());
                ensure!(*reply == expected, "a resume miscounts: {reply:?}, not {expected:?}");
            }
            (Step::Lift(reach, lift), _) => self.check_lift(reach, lift, reply, were_paused)?,
            _ => {}
        }
        Ok(())
    }

    fn freed(&self, reach: Reach, were_paused: &[usize]) -> Vec<usize> {
        let mut freed = self.members(reach);
        freed.retain(|index| were_paused.contains(index) && !self.is_paused(*index));
        freed
    }

    fn check_lift(&mut self, reach: Reach, lift: Lift, reply: &Reply, were: &[usize]) -> Verdict {
        let Reply::Resumed(answer) = reply else { unreachable!() };
        let (freed, mut still) = (self.freed(reach, were), self.members(reach));
        still.retain(|&index| self.is_paused(index));
        let at_once = freed.iter().map(|index| &self.triggers[index]).filter(|trigger| {
            let is_dropped = lift.skip_missed || trigger.spec.policy == MisfirePolicy::Skip;
            trigger.due.is_some_and(|due| due <= self.now) && !trigger.faulty && !is_dropped
        });
        let expected = [self.lifted, freed.len(), at_once.count(), still.len()];
        let given = [answer.lifted, answer.triggers, answer.run_at_once, answer.still_paused];
        ensure!(given == expected, "a resume's answer miscounts: {given:?}, not {expected:?}");
        let others_left = self.lifted > 0 && !still.is_empty();
        self.met.extend(others_left.then_some("a resume left another pause in force"));

        let is_left = |&pause: &Reach| match reach {
            Reach::Trigger(index) => self.pauses_on(index).contains(&pause),
            _ => {
                reach.contains(pause)
                    || pause.contains(reach)
                    || still.iter().any(|&index| self.pauses_on(index).contains(&pause))
            }
        };
        let left: Vec<Reach> = self.pauses.all.keys().copied().filter(is_left).collect();
        self.check_list("a resume lists wrong pauses", &answer.pauses, &left)
    }

    /// Whether a trigger's next time came during a pause, and must not fire.
    pub fn must_drop_missed(&self, index: usize) -> bool {
        let trigger = &self.triggers[&index];
        trigger.missed.zip(trigger.due).is_some_and(|(missed, due)| {
            due <= missed.until
                && (missed.are_skipped || trigger.spec.policy == MisfirePolicy::Skip)
        })
    }

    /// Checks a row that stands for times that a trigger has dropped.
    pub fn check_dropped_times(&mut self, world: &World, run: &RunRow, index: usize) -> Verdict {
        ensure!(!self.is_held(index), "a paused trigger dropped a time: {run:?}");
        let blames_pause = world.error_of(run).is_some_and(|error| error.contains("paused"));
        let must_drop = self.must_drop_missed(index);
        ensure!(blames_pause || !must_drop, "a dropped time does not name its pause: {run:?}");
        if !blames_pause {
            return Ok(());
        }
        let trigger = self.triggers.get_mut(&index).unwrap();
        let (spec, due) = (trigger.spec, trigger.due);
        let Some((missed, due)) = trigger.missed.take().zip(due) else {
            return Err(format!("a dropped time names a pause that it did not meet: {run:?}"));
        };
        // Any other policy makes one firing, and the row stands for the times after it.
        if !missed.are_skipped && spec.policy != MisfirePolicy::Skip {
            return Ok(());
        }
        ensure!(due <= missed.at_most_until, "a time after a resume was dropped: {run:?}");
        // After the clock has gone back, times that are still to come were not missed.
        let (least, most) =
            (missed.until.max(due).min(self.now), missed.at_most_until.min(self.now));
        let next_after = |time: i64| {
            spec.first_from(time + 1, self.calendar).filter(|_| spec.times != Times::Once)
        };
        trigger.after_drop = (least..=most).map(next_after).collect();
        trigger.due = trigger.after_drop[0];
        (trigger.used, trigger.spent) = (true, spec.times == Times::Once);
        trigger.latest = trigger.latest.max(Some(most));
        self.met.insert("times that came during a pause were dropped");
        Ok(())
    }
}
