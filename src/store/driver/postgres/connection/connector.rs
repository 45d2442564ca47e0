//! Makes connections.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use r2d2::ManageConnection;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::lookup_host;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::{AsyncMessage, Client, Config, NoTls, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::absence::NotConnected::{self, Absent, Refused};
use super::link::Link;
use super::pipeline::{Connection, Driver, Reactor};
use super::settings::passfile::PasswordLookup;
use super::settings::target::Server;
use super::tls::Trust;
use crate::{Error, Result};

const LONGEST_NAME_LOOKUP: Duration = Duration::from_secs(5);

/// A client, and the task that serves its socket.
type Session = (Client, JoinHandle<()>);

#[derive(Clone)]
pub(super) struct Connector {
    /// The servers to try, in order.
    servers: Arc<[Server]>,
    /// The server that last answered, which is tried first.
    last_good: Arc<AtomicUsize>,
    tls: Option<MakeRustlsConnect>,
    /// Counts the notifications that connections have heard.
    pub heard: Arc<AtomicU64>,
    /// Why the last try at connecting failed, if it did. A pool tells only one of those who wait.
    pub last_failure: Arc<Mutex<Option<Error>>>,
}

impl Connector {
    pub(super) fn new(servers: Vec<Server>, trust: Option<&Trust>) -> Result<Self> {
        Ok(Self {
            servers: servers.into(),
            last_good: Arc::default(),
            tls: trust.map(Trust::connector).transpose()?,
            heard: Arc::default(),
            last_failure: Arc::default(),
        })
    }

    pub(super) fn first_that_answers(&self) -> Result<Connection, NotConnected> {
        let reactor = Reactor::new().map_err(Refused)?;
        let mut last_error = Refused(Error::Database("the settings name no server".into()));
        let servers = self.servers.iter().enumerate().cycle();
        let first = self.last_good.load(Ordering::Relaxed);
        for (index, server) in servers.skip(first).take(self.servers.len()) {
            let mut config = server.config.clone();
            let from_file = server.lookup.as_ref().map(PasswordLookup::password);
            if let Some(Ok(password)) = &from_file {
                config.password(password);
            }
            for address in reactor.run(addresses(&config)) {
                last_error = match (reactor.run(self.reach(&address)), &from_file) {
                    (Ok((client, task)), _) => {
                        self.last_good.store(index, Ordering::Relaxed);
                        return Ok(Connection::new(client, Driver { task, reactor }));
                    }
                    // The client has no code for this failure.
                    (Err(Refused(Error::Database(message))), Some(Err(why)))
                        if message.ends_with("password missing") =>
                    {
                        Refused(Error::Database(format!(
                            "the server asks for a password, and {why}"
                        )))
                    }
                    (Err(error), _) => error,
                };
            }
        }
        Err(last_error)
    }

    /// The client times only the TCP handshake. As in libpq, the limit here covers all of a start.
    async fn reach(&self, server: &Config) -> Result<Session, NotConnected> {
        let limit = server.get_connect_timeout().copied().unwrap_or(Duration::MAX);
        timeout(limit, self.sign_in(server))
            .await
            .map_err(|_| {
                Absent(Error::Database(format!("the server did not answer within {limit:?}")))
            })?
            .map_err(NotConnected::from)
    }

    async fn sign_in(&self, server: &Config) -> Result<Session, tokio_postgres::Error> {
        let Some(tls) = self.tls.clone() else {
            return Ok(self.serve(server.connect(NoTls).await?));
        };
        match server.connect(tls).await {
            Ok(connected) => Ok(self.serve(connected)),
            // The server's `pg_hba.conf` may admit this client only without TLS.
            Err(error) if server.get_ssl_mode() == SslMode::Prefer && is_not_admitted(&error) => {
                let in_clear = server.clone().ssl_mode(SslMode::Disable).connect(NoTls).await;
                let more_telling = |second| if is_not_admitted(&second) { error } else { second };
                Ok(self.serve(in_clear.map_err(more_telling)?))
            }
            Err(error) => Err(error),
        }
    }

    fn serve<S: AsyncRead + AsyncWrite + Unpin + Send + 'static>(
        &self,
        (client, mut socket): (Client, tokio_postgres::Connection<Socket, S>),
    ) -> Session {
        let heard = self.heard.clone();
        let task = tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|cx| socket.poll_message(cx)).await {
                if let AsyncMessage::Notification(_) = message {
                    heard.fetch_add(1, Ordering::Relaxed);
                }
            }
        });
        (client, task)
    }
}

fn is_not_admitted(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)
}

/// A server once for each address of its name, so that each has a time limit of its own. If there
/// are none, the client is left to say why.
async fn addresses(server: &Config) -> Vec<Config> {
    if let ([Host::Tcp(name)], []) = (server.get_hosts(), server.get_hostaddrs())
        && let Ok(Ok(found)) = timeout(LONGEST_NAME_LOOKUP, lookup_host((name.as_str(), 0))).await
    {
        return found.map(|address| server.clone().hostaddr(address.ip()).clone()).collect();
    }
    vec![server.clone()]
}

impl ManageConnection for Connector {
    type Connection = Connection;
    type Error = Error;

    fn connect(&self) -> Result<Connection> {
        let result = self.first_that_answers().map_err(NotConnected::into_error);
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
