//! The operations page and HTTP API, through real servers on loopback.

mod access;
mod api;
mod browser;
mod input;
mod openapi;
mod pages;
mod pauses;
mod queues;
mod support;
mod tokens;
mod webdriver;
