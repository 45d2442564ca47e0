//! The `quartzite` command and its `command` handler, as real processes on real files.

mod adding;
mod daemon;
mod names;
mod printing;
mod programs;
mod quickstart;
mod serving;
mod support;
