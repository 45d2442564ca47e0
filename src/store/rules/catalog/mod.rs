//! What people and programs define: jobs, triggers, calendars and pauses.

pub(crate) mod calendars;
mod declaration;
pub(crate) mod declare;
pub(crate) mod jobs;
pub(crate) mod lookup;
pub(crate) mod marked;
pub(crate) mod pauses;
pub(crate) mod reconcile;
pub(crate) mod triggers;
