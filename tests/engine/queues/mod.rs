//! Queues: the order of due work, limits, and one-off work.

mod enqueueing;
mod firings;
mod fixtures;
mod limits;
mod obstacles;
mod old_shell;
mod order;
mod placement;
mod rows;
