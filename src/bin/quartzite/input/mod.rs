//! Reads what people type.

pub mod names;
pub mod options;
pub mod zones;
