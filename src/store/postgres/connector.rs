//! Makes connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use r2d2::ManageConnection;
use tokio_postgres::{AsyncMessage, Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::connection::{Connection, Driver, Reactor};
use super::link::{Link, failure};
use super::url::CONNECT_TIMEOUT;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Connector {
    /// The servers to try, in order.
    pub servers: Arc<[Config]>,
    pub tls: MakeRustlsConnect,
    /// Counts the notifications that connections have heard.
    pub heard: Arc<AtomicU64>,
}

impl Connector {
    /// The client times only the TCP handshake. As in libpq, the limit here covers all of a start.
    async fn reach(&self, server: &Config) -> Result<(Client, tokio::task::JoinHandle<()>)> {
        let each = server.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
        let limit = each.saturating_mul(server.get_hosts().len().max(1) as u32);
        let (client, mut socket) = tokio::time::timeout(limit, server.connect(self.tls.clone()))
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

impl ManageConnection for Connector {
    type Connection = Connection;
    type Error = Error;

    fn connect(&self) -> Result<Connection> {
        let reactor = Reactor::new()?;
        let mut last_error = Error::Database("the URL names no server".into());
        for server in self.servers.iter() {
            match reactor.run(self.reach(server)) {
                Ok((client, task)) => return Ok(Connection::new(client, Driver { task, reactor })),
                Err(error) => last_error = error,
            }
        }
        Err(last_error)
    }

    fn is_valid(&self, connection: &mut Connection) -> Result<()> {
        connection.batch("")
    }

    fn has_broken(&self, connection: &mut Connection) -> bool {
        connection.is_broken()
    }
}
