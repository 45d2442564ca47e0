//! A persistent job scheduler.
