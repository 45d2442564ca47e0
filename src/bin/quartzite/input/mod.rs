//! Reads what people type.

pub mod durations;
pub mod names;
pub mod options;
pub mod times;
