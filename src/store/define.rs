//! Stores, edits and removes jobs, triggers and calendars, and pauses and resumes triggers.

use std::collections::{BTreeSet, HashSet};

use super::db::PickTriggers;
use super::review::EDITS_AT_ONCE;
use super::rows::{JobRow, TriggerRow};
use super::work::Work;
use crate::clock::instant;
use crate::model::plan::{Edit, changes_schedule, same_text};
use crate::model::{IfExists, Job, Key, Scope, Trigger, TriggerState, limits};
use crate::schedule::Calendar;
use crate::{Error, Result};

/// What an edit does when it leaves a row faulty.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum IfFaulty {
    Refuse,
    /// Someone else's mistake in the row must not stop a program from starting.
    RefuseUnlessItWas,
}

impl Work<'_> {
    pub(super) fn existing_job(&mut self, key: &Key) -> Result<JobRow> {
        self.job_row(key)?.cloned().ok_or_else(|| Error::missing("job", key))
    }

    pub(super) fn find_trigger(&mut self, key: &Key) -> Result<Option<TriggerRow>> {
        // A read that has waited for the row to be replaced sees neither the old one nor the new.
        match self.tx.triggers(PickTriggers::Keys(&[key]))?.pop() {
            None => Ok(self.tx.triggers(PickTriggers::Keys(&[key]))?.pop()),
            found => Ok(found),
        }
    }

    pub(super) fn existing_trigger(&mut self, key: &Key) -> Result<TriggerRow> {
        self.find_trigger(key)?.ok_or_else(|| Error::missing("trigger", key))
    }

    /// Waits for others who are changing the job, and drops what was read of it before.
    pub(super) fn lock_job(&mut self, key: &Key) -> Result<()> {
        self.forget();
        self.tx.lock_job(key)
    }

    /// Keeps the jobs and calendars of triggers that are being written as they are until the commit.
    /// An edit of one marks only the triggers that it can see.
    fn steady<'t>(&mut self, triggers: impl Iterator<Item = &'t Trigger>) -> Result<()> {
        let mut uses: Vec<_> =
            triggers.map(|trigger| (&trigger.job, trigger.calendar.as_deref())).collect();
        uses.dedup();
        if self.tx.share_locks(&uses)? {
            self.forget();
        }
        Ok(())
    }

    pub(super) fn check_given_job(&mut self, job: &Job) -> Result<()> {
        let problem = match job.check() {
            Ok(()) => self.find_cycle(job)?,
            Err(reason) => Some(reason),
        };
        problem
            .map_or(Ok(()), |reason| Err(Error::invalid(format_args!("job {}", job.key), reason)))
    }

    /// Writes a job and lets its triggers follow.
    pub(super) fn put_job(&mut self, job: &Job, declared: Option<&str>) -> Result<()> {
        let marked = self.tx.put_job(job, declared)?;
        self.follow_up(marked)
    }

    /// Reviews the rows that a write has marked. Past one batch, a scheduler does the rest.
    fn follow_up(&mut self, marked: usize) -> Result<()> {
        self.forget();
        if marked > 0 {
            self.wake_now();
            self.settle_edits()?;
        }
        Ok(())
    }

    pub(super) fn store_job(&mut self, job: &Job, &if_exists: &IfExists) -> Result<()> {
        self.check_given_job(job)?;
        self.lock_job(&job.key)?;
        match self.job_row(&job.key)? {
            Some(_) if if_exists == IfExists::Fail => {
                Err(Error::AlreadyExists(format!("job {}", job.key)))
            }
            Some(row) if row.job == *job && row.flaw.is_none() => Ok(()),
            row => {
                let declared = row.and_then(|row| row.declared.clone());
                self.put_job(job, declared.as_deref())
            }
        }
    }

    pub(super) fn edit_job(&mut self, key: &Key, edit: &mut dyn FnMut(&mut Job)) -> Result<()> {
        self.lock_job(key)?;
        let mut job = self.existing_job(key)?.job;
        edit(&mut job);
        if job.key != *key {
            return Err(Error::invalid(format_args!("job {key}"), "an edit cannot change the key"));
        }
        self.store_job(&job, &IfExists::Replace)
    }

    pub(super) fn remove_job(&mut self, key: &Key) -> Result<bool> {
        self.lock_job(key)?;
        let Some(job) = self.job_row(key)?.cloned() else { return Ok(false) };
        loop {
            let rows = self.tx.triggers(PickTriggers::OfJob { job: key, limit: EDITS_AT_ONCE })?;
            self.tx.delete_triggers(&rows.iter().map(|row| row.id).collect::<Vec<_>>())?;
            if rows.len() < EDITS_AT_ONCE {
                break;
            }
        }
        self.tx.delete_job(&job)?;
        self.follow_up(job.job.chained().count())?;
        self.cancel_orphans()?;
        Ok(true)
    }

    pub(super) fn store_trigger(&mut self, trigger: &Trigger, if_exists: &IfExists) -> Result<()> {
        self.store_triggers(std::slice::from_ref(trigger), if_exists)
    }

    pub(super) fn store_triggers(
        &mut self,
        triggers: &[Trigger],
        &if_exists: &IfExists,
    ) -> Result<()> {
        for batch in triggers.chunks(EDITS_AT_ONCE) {
            let mut rows: Vec<_> =
                batch.iter().map(|trigger| TriggerRow::new(trigger.clone(), self.now)).collect();
            if if_exists == IfExists::Replace {
                let jobs: BTreeSet<&Key> = batch.iter().map(|trigger| &trigger.job).collect();
                jobs.into_iter().try_for_each(|job| self.lock_job(job))?;
                let keys: Vec<&Key> = batch.iter().map(|trigger| &trigger.key).collect();
                let old = self.tx.triggers(PickTriggers::Keys(&keys))?;
                let paused: HashSet<&Key> = old
                    .iter()
                    .filter(|row| row.state.is_paused())
                    .map(|row| &row.trigger.key)
                    .collect();
                for row in rows.iter_mut().filter(|row| paused.contains(&row.trigger.key)) {
                    row.state = TriggerState::Paused;
                }
                self.delete_triggers(&old)?;
            }
            self.insert_triggers(&mut rows)?;
        }
        Ok(())
    }

    pub(super) fn insert_triggers(&mut self, rows: &mut [TriggerRow]) -> Result<()> {
        self.steady(rows.iter().map(|row| &row.trigger))?;
        self.review(rows)?;
        for row in rows.iter() {
            if let Some(error) = &row.error {
                return Err(row.trigger.invalid(error));
            }
            if let Some(next) = row.next {
                self.wake_by(next);
            }
        }
        self.tx.insert_triggers(rows)
    }

    pub(super) fn edit_trigger(
        &mut self,
        key: &Key,
        edit: &mut dyn FnMut(&mut Trigger),
    ) -> Result<()> {
        let row = self.existing_trigger(key)?;
        let mut trigger = row.trigger.clone();
        edit(&mut trigger);
        if trigger.key != *key {
            return Err(row.trigger.invalid("an edit cannot change the key"));
        }
        self.redefine(row, trigger, IfFaulty::Refuse)
    }

    pub(super) fn reschedule(
        &mut self,
        key: &Key,
        schedule: &Result<String, String>,
    ) -> Result<()> {
        let schedule = schedule
            .as_ref()
            .map_err(|reason| Error::invalid(format_args!("trigger {key}"), reason))?;
        self.edit_trigger(key, &mut |trigger| trigger.schedule.clone_from(schedule))
    }

    /// Gives a row a new definition, with the same effects as the same edit by SQL.
    pub(super) fn redefine(
        &mut self,
        mut row: TriggerRow,
        mut new: Trigger,
        if_faulty: IfFaulty,
    ) -> Result<()> {
        self.replan(&mut row)?;
        let tolerated = if_faulty == IfFaulty::RefuseUnlessItWas && row.error.is_some();
        let old = &row.trigger;
        new.start_time.get_or_insert(instant(self.now));
        let cleared = row.next.take_if(|_| changes_schedule(old, &new)).is_some();
        if !same_text(&old.schedule, &new.schedule) || old.start_millis() != new.start_millis() {
            row.shift = 0;
        }
        let enters_pause = old.job.group() != new.job.group()
            && row.state != TriggerState::Complete
            && self.has_pause(None, new.job.group())?
            && self.tx.pauses()?.contains(&Scope::job_group(new.job.group()));
        if enters_pause {
            row.state = TriggerState::Paused;
        }
        (row.edit, row.edit_time) = (Edit::between(old, &new, cleared), Some(self.now));
        self.steady([&new].into_iter())?;
        (row.trigger, row.flaw) = (new, None);
        self.review(std::slice::from_mut(&mut row))?;
        if let Some(error) = row.error.as_ref().filter(|_| !tolerated) {
            return Err(row.trigger.invalid(error));
        }
        self.wake_now();
        self.tx.save_definition(&row)?;
        self.save_reviewed(&[&row])
    }

    pub(super) fn remove_trigger(&mut self, key: &Key) -> Result<bool> {
        let row = self.find_trigger(key)?;
        self.delete_triggers(row.as_slice())?;
        Ok(row.is_some())
    }

    pub(super) fn delete_triggers(&mut self, rows: &[TriggerRow]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        self.tx.delete_triggers(&rows.iter().map(|row| row.id).collect::<Vec<_>>())?;
        self.cancel_orphans()
    }

    pub(super) fn cancel_orphans(&mut self) -> Result<()> {
        while self.settle_orphans()? > 0 {
            self.wake_now();
        }
        Ok(())
    }

    pub(super) fn store_calendar(&mut self, name: &str, calendar: &Calendar) -> Result<()> {
        self.put_calendar(name, &calendar_rules(name, calendar)?)
    }

    pub(super) fn put_calendar(&mut self, name: &str, rules: &[String]) -> Result<()> {
        let marked = self.tx.put_calendar(name, rules, self.now)?;
        self.follow_up(marked)
    }

    pub(super) fn remove_calendar(&mut self, name: &str) -> Result<bool> {
        if self.tx.calendar_rules(Some(name))?.is_empty() {
            return Ok(false);
        }
        if let Some(user) = self.tx.triggers(PickTriggers::UsingCalendar { name, limit: 1 })?.pop()
        {
            let reason = format!("trigger {} still uses it", user.trigger.key);
            return Err(Error::invalid(format_args!("calendar {name}"), reason));
        }
        self.put_calendar(name, &[])?;
        Ok(true)
    }

    pub(super) fn pause(&mut self, scope: &Scope) -> Result<usize> {
        let scope = self.checked_scope(scope)?;
        let changed = self.tx.pause(&scope)?;
        self.forget();
        Ok(changed)
    }

    pub(super) fn resume(&mut self, scope: &Scope) -> Result<usize> {
        let scope = self.checked_scope(scope)?;
        let changed = self.tx.resume(&scope)?;
        self.wake_now();
        self.follow_up(changed)?;
        Ok(changed)
    }

    pub(super) fn pause_trigger(&mut self, key: &Key) -> Result<bool> {
        Ok(self.pause(&Scope::Trigger(key.clone()))? > 0)
    }

    pub(super) fn resume_trigger(&mut self, key: &Key) -> Result<bool> {
        Ok(self.resume(&Scope::Trigger(key.clone()))? > 0)
    }

    /// A mistyped name must not pass for a pause. A group may be paused before it has triggers.
    fn checked_scope(&mut self, scope: &Scope) -> Result<Scope> {
        let group = |name: &str| {
            let name = name.trim_matches(' ');
            limits::name("name", name).map_err(|reason| Error::invalid("group", reason))?;
            Ok(name.to_owned())
        };
        match scope {
            Scope::Trigger(key) => drop(self.existing_trigger(key)?),
            Scope::Job(key) => {
                self.lock_job(key)?;
                if self.tx.triggers(PickTriggers::OfJob { job: key, limit: 1 })?.is_empty() {
                    self.existing_job(key)?;
                }
            }
            Scope::TriggerGroup(name) => return group(name).map(Scope::TriggerGroup),
            Scope::JobGroup(name) => return group(name).map(Scope::JobGroup),
            Scope::All => {}
        }
        Ok(scope.clone())
    }
}

/// The rows of a calendar that is fit to store.
pub(super) fn calendar_rules(name: &str, calendar: &Calendar) -> Result<Vec<String>> {
    limits::name("name", name).map_err(|reason| Error::invalid("calendar", reason))?;
    match calendar.rules() {
        rules if rules.is_empty() => {
            Err(Error::invalid(format_args!("calendar {name}"), "it has no rules"))
        }
        rules => Ok(rules),
    }
}
