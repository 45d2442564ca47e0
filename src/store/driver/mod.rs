//! The seam between the store's rules and a database's SQL.
//!
//! Each subject has a file here, with its rows, a small trait and the statements that both databases
//! share, and a file of the same name in each driver. A driver has statements and no rules.
//!
//! Methods take batches, and an empty batch does nothing, even in a read-only transaction. In a write
//! transaction every row that a method returns is locked until the commit. Methods that search for
//! work may pass over rows that another transaction has locked; the others wait.

pub(super) mod bulk;
pub(super) mod calendars;
pub(super) mod cells;
pub(super) mod chains;
pub(super) mod change_log;
pub(super) mod clock;
pub(super) mod database;
pub(super) mod firings;
pub(super) mod follow_ups;
pub(super) mod format;
pub(super) mod health;
pub(super) mod history;
pub(super) mod instances;
pub(super) mod jobs;
pub(super) mod lanes;
mod logic;
pub(super) mod notes;
pub(super) mod pauses;
pub(super) mod pending;
pub(super) mod portable;
#[cfg(feature = "postgres")]
pub(super) mod postgres;
pub(super) mod pruning;
pub(super) mod queues;
pub(super) mod running;
pub(super) mod runs;
pub(super) mod sqlite;
pub(super) mod stream;
pub(super) mod streams;
pub(super) mod trigger_row;
pub(super) mod triggers;
pub(super) mod unique_keys;
