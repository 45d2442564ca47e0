//! The `quartzite` command and its `command` handler, as real processes on real files.

mod adding;
mod backup;
mod cluster;
mod daemon;
mod libpq;
mod names;
mod opening;
mod pausing;
mod printing;
mod programs;
mod pruning;
mod queues;
mod quickstart;
mod roles;
#[path = "../common/server.rs"]
mod server;
mod server_clock;
mod service;
mod serving;
mod support;
