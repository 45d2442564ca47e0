//! What people and programs define: jobs, triggers, calendars and pauses.

pub(crate) mod calendars;
pub(crate) mod coverage;
pub(crate) mod cycles;
mod declaration;
pub(crate) mod declare;
pub(crate) mod follow_ups;
pub(crate) mod jobs;
pub(crate) mod lookup;
pub(crate) mod marked;
pub(crate) mod pauses;
pub(crate) mod queues;
pub(crate) mod reconcile;
pub(crate) mod record;
pub(crate) mod replanning;
pub(crate) mod triggers;
