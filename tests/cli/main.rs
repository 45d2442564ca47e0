//! The `quartzite` command and its `command` handler, as real processes on real files.

mod adding;
mod backup;
mod cluster;
mod daemon;
mod names;
mod opening;
mod printing;
mod programs;
mod quickstart;
#[path = "../common/server.rs"]
mod server;
mod service;
mod serving;
mod support;
