//! Makes connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use parking_lot::Mutex;
use r2d2::ManageConnection;
use tokio::net::lookup_host;
use tokio::time::timeout;
use tokio_postgres::config::Host;
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::link::{Link, failure};
use super::pipeline::{Connection, Driver, Reactor};
use super::url::CONNECT_TIMEOUT;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Connector {
    /// The servers to try, in order.
    pub servers: Arc<[Config]>,
    /// The server that last answered, which is tried first.
    pub last_good: Arc<AtomicUsize>,
    pub tls: MakeRustlsConnect,
    /// Counts the notifications that connections have heard.
    pub heard: Arc<AtomicU64>,
    /// Why the last try at connecting failed, if it did. A pool tells only one of those who wait.
    pub last_failure: Arc<Mutex<Option<Error>>>,
}

impl Connector {
    fn first_that_answers(&self) -> Result<Connection> {
        let reactor = Reactor::new()?;
        let mut last_error = Error::Database("the URL names no server".into());
        let servers = self.servers.iter().enumerate().cycle();
        let first = self.last_good.load(Ordering::Relaxed);
        for (index, server) in servers.skip(first).take(self.servers.len()) {
            for address in reactor.run(addresses(server)) {
                match reactor.run(self.reach(&address)) {
                    Ok((client, task)) => {
                        self.last_good.store(index, Ordering::Relaxed);
                        return Ok(Connection::new(client, Driver { task, reactor }));
                    }
                    Err(error) => last_error = error,
                }
            }
        }
        Err(last_error)
    }

    /// The client times only the TCP handshake. As in libpq, the limit here covers all of a start.
    async fn reach(&self, server: &Config) -> Result<(Client, tokio::task::JoinHandle<()>)> {
        let each = server.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let limit = each.saturating_mul(server.get_hosts().len().max(1) as u32);
        let (client, mut socket) = timeout(limit, server.connect(self.tls.clone()))
            .await
            .map_err(|_| Error::Database(format!("the server did not answer within {limit:?}")))?
            .map_err(failure)?;
        let heard = self.heard.clone();
        let task = tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|cx| socket.poll_message(cx)).await {
                if let AsyncMessage::Notification(_) = message {
                    heard.fetch_add(1, Ordering::Relaxed);
                }
            }
        });
        Ok((client, task))
    }
}

/// A server once for each address of its name, so that each has a time limit of its own. If there
/// are none, the client is left to say why.
async fn addresses(server: &Config) -> Vec<Config> {
    if let ([Host::Tcp(name)], []) = (server.get_hosts(), server.get_hostaddrs())
        && let Ok(Ok(found)) = timeout(CONNECT_TIMEOUT, lookup_host((name.as_str(), 0))).await
    {
        return found.map(|address| server.clone().hostaddr(address.ip()).clone()).collect();
    }
    vec![server.clone()]
}

impl ManageConnection for Connector {
    type Connection = Connection;
    type Error = Error;

    fn connect(&self) -> Result<Connection> {
        let result = self.first_that_answers();
        *self.last_failure.lock() = result.as_ref().err().cloned();
        result
    }

    fn is_valid(&self, connection: &mut Connection) -> Result<()> {
        connection.batch("")
    }

    fn has_broken(&self, connection: &mut Connection) -> bool {
        connection.is_broken()
    }
}
