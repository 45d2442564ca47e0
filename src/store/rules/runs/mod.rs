//! The life of a run: from pending to finished, and what its end sets off.

pub(crate) mod alarms;
pub(crate) mod by_hand;
pub(crate) mod chains;
pub(crate) mod enqueue;
pub(crate) mod finish;
pub(crate) mod history;
pub(crate) mod interrupt;
pub(crate) mod lanes;
pub(crate) mod one_off;
pub(crate) mod recheck;
pub(crate) mod release;
pub(crate) mod retries;
pub(crate) mod snooze;
pub(crate) mod started;
