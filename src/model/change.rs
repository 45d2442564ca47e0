//! The record of who changed what.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::keyword::keyword;

keyword! {
    /// The route by which a change was made.
    #[derive(Default)]
    pub enum ChangeSource as "source" {
        /// A call in a program.
        #[default]
        Api = "api",
        /// The `quartzite` command.
        Command = "command",
        /// The operations page or its HTTP API.
        Http = "http",
        /// A plain SQL statement.
        Sql = "sql",
        /// Nobody: a pause came to its end.
        Scheduler = "scheduler",
    }
}

keyword! {
    /// What a change did.
    pub enum ChangeAction as "action" {
        /// It made a pause, or gave one another reason or end.
        Pause = "pause",
        /// It lifted a pause.
        Resume = "resume",
        /// It changed a job, a trigger or a calendar.
        Edit = "edit",
        /// It removed a job or a trigger.
        Remove = "remove",
        /// It fired a job or a trigger by hand.
        Fire = "fire",
        /// It stopped or cancelled runs.
        Interrupt = "interrupt",
    }
}

/// A row of `quartzite_changes`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ChangeInfo {
    /// Its place in the record, for [`ChangeQuery::before`](crate::ChangeQuery::before).
    pub change_id: i64,
    /// When it was made.
    pub change_time: DateTime<Utc>,
    /// Who made it, if that is known.
    pub actor: Option<String>,
    /// By which route.
    pub source: ChangeSource,
    /// What it did.
    pub action: ChangeAction,
    /// What it was done to, such as `trigger billing.nightly` or `calendar holidays`.
    pub subject: String,
    /// The old and new values, or a pause's reason and end. Job data is never in it.
    pub detail: Option<String>,
}
