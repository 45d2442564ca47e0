//! Pauses that stack, and the record of changes.

mod carrying;
mod ends;
mod held_runs;
mod lagging_states;
mod many;
mod missed_times;
mod old_shell;
#[cfg(feature = "postgres")]
mod races;
mod record;
mod routes;
mod same_by_both_routes;
mod stacking;
mod terms;
