//! What a program gives for a job, a trigger or a queue, beside what it gave before.
//!
//! The `declared` cell holds this as a JSON object, and older and newer releases share it during a
//! rolling deploy. So a field that the cell lacks counts as its default, and a field that only
//! another release knows is no change and is kept.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::model::{Job, Queue, Trigger, json};

type Fields = BTreeMap<String, Box<RawValue>>;

/// The field that marks a job which `schedule` has stored and nothing has declared.
const ONLY_SCHEDULED: &str = "only_scheduled";

pub(super) struct Declaration {
    given: Fields,
    defaults: Fields,
    before: Option<Fields>,
}

impl Declaration {
    pub(super) fn of_job(job: &Job, cell: Option<&str>) -> Self {
        let defaults = Job::new(&job.key);
        Self::new(fields(job, job.data.as_deref()), fields(&defaults, None), cell)
    }

    pub(super) fn of_trigger(trigger: &Trigger, cell: Option<&str>) -> Self {
        let defaults = Trigger::with_text(trigger.key.clone(), "once".into());
        Self::new(fields(trigger, trigger.data.as_deref()), fields(&defaults, None), cell)
    }

    pub(super) fn of_queue(queue: &Queue, cell: Option<&str>) -> Self {
        Self::new(fields(queue, None), fields(&Queue::new(&queue.name), None), cell)
    }

    fn new(given: Fields, defaults: Fields, cell: Option<&str>) -> Self {
        Self { given, defaults, before: cell.and_then(|json| serde_json::from_str(json).ok()) }
    }

    pub(super) fn changes(&self, field: &str) -> bool {
        let Some(before) = &self.before else { return true };
        let before = before.get(field).or(self.defaults.get(field));
        !before.zip(self.given.get(field)).is_some_and(|(a, b)| json::same(a.get(), b.get()))
    }

    pub(super) fn is_unchanged(&self) -> bool {
        !self.given.keys().any(|field| self.changes(field))
    }

    /// Whether what was given before came from one of the `declare` calls.
    pub(super) fn was_declared(&self) -> bool {
        self.before.as_ref().is_some_and(|before| !before.contains_key(ONLY_SCHEDULED))
    }

    /// The cell to store for one of the `declare` calls.
    pub(super) fn into_cell(self) -> String {
        let mut all = self.before.unwrap_or_default();
        all.remove(ONLY_SCHEDULED);
        all.extend(self.given);
        serde_json::to_string(&all).unwrap_or_default()
    }

    /// The cell to store for a job that `schedule` makes.
    pub(super) fn into_scheduled_cell(mut self) -> String {
        self.given.extend(to_raw_value(&true).map(|mark| (ONLY_SCHEDULED.to_owned(), mark)));
        self.into_cell()
    }
}

fn fields(definition: &impl Serialize, data: Option<&str>) -> Fields {
    let text = serde_json::to_string(definition).unwrap_or_default();
    let mut fields: Fields = serde_json::from_str(&text).unwrap_or_default();
    // Serializing a definition rounds the very large numbers in its data, so that is taken as given.
    let data = data.and_then(|json| serde_json::from_str(json).ok());
    fields.extend(data.map(|data| ("data".to_owned(), data)));
    fields
}
