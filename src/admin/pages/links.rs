//! Relative addresses of pages and API routes.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::admin::filters::link;
use crate::{Key, RunId, Scope};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

pub(super) fn trigger(key: &Key) -> String {
    link("trigger", key)
}

pub(super) fn run(id: RunId) -> String {
    format!("run?id={id}")
}

pub(super) fn group(name: &str) -> String {
    link("triggers", &[("group", name)])
}

/// The list of `triggers` or `runs`, for one job.
pub(super) fn of_job(list: &str, job: &Key) -> String {
    link(list, &[("job_group", job.group()), ("job", job.name())])
}

/// The page that shows what a scope holds.
pub(super) fn scope(scope: &Scope) -> String {
    match scope {
        Scope::Trigger(key) => trigger(key),
        Scope::Job(key) => of_job("triggers", key),
        Scope::TriggerGroup(name) => group(name),
        Scope::JobGroup(name) => link("triggers", &[("job_group", name)]),
        Scope::Queue(_) | Scope::All => "triggers".into(),
    }
}

/// The list of `runs` or `changes`, for one trigger.
pub(super) fn of_trigger(list: &str, key: &Key) -> String {
    link(list, &[("trigger_group", key.group()), ("trigger", key.name())])
}

/// An API route of one of the `triggers` or `jobs`.
pub(super) fn api(kind: &str, key: &Key, verb: &str) -> String {
    format!("api/{kind}/{}/{}/{verb}", segment(key.group()), segment(key.name()))
}

/// The API route that does `pause` or `resume` to a scope.
pub(super) fn api_of_scope(scope: &Scope, verb: &str) -> String {
    match scope {
        Scope::Trigger(key) => api("triggers", key, verb),
        Scope::Job(key) => api("jobs", key, verb),
        Scope::TriggerGroup(group) => format!("api/trigger-groups/{}/{verb}", segment(group)),
        Scope::JobGroup(group) => format!("api/job-groups/{}/{verb}", segment(group)),
        Scope::Queue(name) => format!("api/queues/{}/{verb}", segment(name)),
        Scope::All => format!("api/{verb}-all"),
    }
}

fn segment(name: &str) -> String {
    match name {
        // A browser removes `.` and `..` from a path, however they are escaped. A leading space
        // prevents that, and the store trims it off again.
        "." | ".." => format!("%20{name}"),
        _ => utf8_percent_encode(name, RESERVED).to_string(),
    }
}
