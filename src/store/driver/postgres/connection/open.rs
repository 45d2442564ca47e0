//! Connects to a database, checks what it holds and migrates it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use scheduled_thread_pool::ScheduledThreadPool;

use super::absence::wait_out;
use super::connector::Connector;
use super::database::Postgres;
use super::format::make_ready;
use super::lease::Leases;
use super::logic::Inspections;
use super::schema::meta;
use super::settings::target::Target;
use super::tx::first_text;
use crate::store::driver::database::{Durability, OpenSettings};
use crate::{Error, Result};

impl Postgres {
    pub(crate) fn open(connection_string: &str, options: &OpenSettings) -> Result<Self> {
        let target = Target::new(connection_string)
            .map_err(|error| error.while_opening("the PostgreSQL store"))?;
        let location = target.location.clone();
        Self::connect(target, options).map_err(|error| error.while_opening(&location))
    }

    fn connect(target: Target, options: &OpenSettings) -> Result<Self> {
        let connector = Connector::new(target.servers, target.trust.as_ref())?;
        // Not from the pool, which would take its whole timeout to report a mistake.
        let mut first =
            wait_out(&target.location, options.wait_for_server, || connector.first_that_answers())?;
        // In any other, one cell could be a value that the server refuses to store or send, for ever.
        let encoding = first_text(&mut first, "SHOW server_encoding", &[])?.unwrap_or_default();
        if encoding != "UTF8" {
            return Err(Error::Database(format!("its encoding is {encoding}, and must be UTF8")));
        }
        make_ready(&mut first, options)?;
        // A server that is set to wait for more than its own disk keeps that setting.
        let setting = first_text(&mut first, "SHOW synchronous_commit", &[])?.unwrap_or_default();
        let stronger =
            ["remote_write", "remote_apply", "local"].into_iter().find(|&level| level == setting);
        let pool = |size| {
            let threads = ScheduledThreadPool::builder().num_threads(1);
            r2d2::Pool::builder()
                .max_size(size)
                .min_idle(Some(0))
                .idle_timeout(Some(Duration::from_secs(60)))
                .test_on_check_out(false)
                .connection_timeout(Duration::from_secs(1))
                .error_handler(Box::new(r2d2::NopErrorHandler))
                .thread_pool(Arc::new(threads.thread_name_pattern("quartzite-pool").build()))
                .build_unchecked(connector.clone())
        };
        Ok(Self {
            for_calls: pool(8),
            for_schedulers: pool(64),
            connector,
            location: target.location,
            store_id: meta(&mut first, "store_id")?.unwrap_or_default(),
            mode: options.mode,
            inspections: Inspections::new(),
            leases: Leases { length: options.lease, watch: Arc::default() },
            synchronous_commit: if options.durability == Durability::Full {
                stronger.unwrap_or("on")
            } else {
                "off"
            },
            opened: Instant::now(),
        })
    }
}
