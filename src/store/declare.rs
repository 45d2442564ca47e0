//! Declarations: start-up code says what it wants, and only what it has changed is applied.
//!
//! Each row remembers, as JSON, what the program last gave. A field that differs from that has been
//! changed by a deploy and is written; any other field keeps what an operator may have put there.

use std::collections::HashSet;

use serde_json::Value;

use super::db::PickTriggers;
use super::define::{IfFaulty, calendar_rules};
use super::rows::TriggerRow;
use super::work::Work;
use crate::model::{IfExists, Job, Key, Trigger};
use crate::schedule::Calendar;
use crate::{Error, Result};

/// What the program gives now, beside what it gave before.
struct Declaration {
    given: Value,
    before: Option<Value>,
}

impl Declaration {
    fn new(given: &impl serde::Serialize, before: Option<&str>) -> Self {
        Self {
            given: serde_json::to_value(given).unwrap_or_default(),
            before: before.and_then(|json| serde_json::from_str(json).ok()),
        }
    }

    fn is_unchanged(&self) -> bool {
        self.before.as_ref() == Some(&self.given)
    }

    fn changes(&self, field: &str) -> bool {
        self.before.as_ref().is_none_or(|before| before.get(field) != self.given.get(field))
    }
}

/// Copies the fields that the declaration changes. The pattern stops a field from being forgotten.
macro_rules! adopt {
    ($declaration:ident, $type:ident { $($field:ident: $json:literal,)+ }, $given:ident => $current:expr) => {
        let $type { key: _, $($field,)+ } = $given;
        $(if $declaration.changes($json) {
            $current.$field.clone_from($field);
        })+
    };
}

impl Work<'_> {
    pub(super) fn declare_job(&mut self, job: &Job) -> Result<()> {
        self.lock_job(&job.key)?;
        let row = self.job_row(&job.key)?.cloned();
        let declaration =
            Declaration::new(job, row.as_ref().and_then(|row| row.declared.as_deref()));
        if declaration.is_unchanged() {
            return Ok(());
        }
        self.check_given_job(job)?;
        let mut merged = row.map_or_else(|| job.clone(), |row| row.job);
        adopt!(declaration, Job {
            handler: "handler",
            data: "data",
            description: "description",
            concurrency: "concurrency",
            when_busy: "when_busy",
            recover: "recover",
            max_retries: "max_retries",
            retry_delay: "retry_delay_ms",
            timeout: "timeout_ms",
            shards: "shards",
            shard_parameters: "shard_parameters",
            on_success: "on_success",
            on_failure: "on_failure",
        }, job => merged);
        self.put_job(&merged, Some(&declaration.given.to_string()))
    }

    pub(super) fn schedule(&mut self, job: &Job, trigger: &Trigger) -> Result<()> {
        if self.job_row(&job.key)?.is_none() {
            self.lock_job(&job.key)?;
        }
        match self.job_row(&job.key)? {
            None => self.declare_job(job)?,
            Some(row) if row.job == *job => {}
            // An operator's edit is no conflict. Other data would change what earlier triggers do.
            Some(row) if Declaration::new(job, row.declared.as_deref()).is_unchanged() => {}
            Some(_) => {
                let reason = "it is stored with other data or options; declare or replace it first";
                return Err(Error::invalid(format_args!("job {}", job.key), reason));
            }
        }
        self.store_trigger(&trigger.clone().job(&job.key), &IfExists::Fail)
    }

    pub(super) fn declare(&mut self, job: &Job, trigger: &Trigger) -> Result<()> {
        self.declare_job(job)?;
        let trigger = &trigger.clone().job(&job.key);
        let row = self.find_trigger(&trigger.key)?;
        let declaration =
            Declaration::new(trigger, row.as_ref().and_then(|row| row.declared.as_deref()));
        if declaration.is_unchanged() {
            return Ok(());
        }
        let declared = Some(declaration.given.to_string());
        let Some(row) = row else {
            return self.insert_triggers(&mut [TriggerRow {
                declared,
                ..TriggerRow::new(trigger.clone(), self.now)
            }]);
        };
        let mut merged = row.trigger.clone();
        adopt!(declaration, Trigger {
            job: "job",
            schedule: "schedule",
            time_zone: "time_zone",
            start_time: "start_time",
            end_time: "end_time",
            repeat_count: "repeat_count",
            calendar: "calendar",
            misfire_policy: "misfire_policy",
            priority: "priority",
            data: "data",
        }, trigger => merged);
        // A start that is left to its default never moves the stored one.
        merged.start_time = merged.start_time.or(row.trigger.start_time);
        trigger.check().map_err(|reason| trigger.invalid(reason))?;
        self.redefine(TriggerRow { declared, ..row }, merged, IfFaulty::RefuseUnlessItWas)
    }

    pub(super) fn declare_group(
        &mut self,
        group: &str,
        entries: &[(Job, Trigger)],
    ) -> Result<usize> {
        let group = Key::new(group, "").group().to_owned();
        let mut listed = HashSet::new();
        for (job, trigger) in entries {
            let key = Key::new(&group, trigger.key.name());
            if ![group.as_str(), Key::DEFAULT_GROUP].contains(&trigger.key.group()) {
                return Err(trigger.invalid(format_args!(
                    "it is not in the group {group} that is being declared"
                )));
            }
            self.declare(job, &Trigger { key: key.clone(), ..trigger.clone() })?;
            if !listed.insert(key) {
                return Err(trigger.invalid("it is listed twice"));
            }
        }
        let mut dropped = self.tx.triggers(PickTriggers::DeclaredIn { group: &group })?;
        dropped.retain(|row| !listed.contains(&row.trigger.key));
        self.delete_triggers(&dropped)?;
        Ok(dropped.len())
    }

    pub(super) fn declare_calendar(&mut self, name: &str, calendar: &Calendar) -> Result<()> {
        let given = calendar_rules(name, calendar)?;
        let note = format!("calendar {name}");
        let before =
            self.tx.note(&note)?.and_then(|json| serde_json::from_str::<Vec<String>>(&json).ok());
        let stored: Vec<String> =
            self.tx.calendar_rules(Some(name))?.into_iter().map(|(_, rule)| rule).collect();
        // A calendar that has been deleted is declared afresh, as a trigger is.
        let before = before.filter(|_| !stored.is_empty()).unwrap_or_default();
        if before == given {
            return Ok(());
        }
        let mut rules = stored;
        rules.retain(|rule| given.contains(rule) || !before.contains(rule));
        let added: Vec<_> = given
            .iter()
            .filter(|&rule| !before.contains(rule) && !rules.contains(rule))
            .cloned()
            .collect();
        rules.extend(added);
        self.tx.put_note(&note, &Value::from(given.as_slice()).to_string())?;
        self.put_calendar(name, if rules.is_empty() { &given } else { &rules })
    }
}
