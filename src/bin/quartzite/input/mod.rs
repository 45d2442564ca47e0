//! Reads what people type.

pub mod folders;
pub mod names;
pub mod options;
pub mod programs;
pub mod queues;
pub mod retention;
pub mod scopes;
pub mod zones;
