//! Reads a `postgres://` URL. Nothing here puts any part of one into a message but its user, hosts
//! and database, since the rest may be a password.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::Config;
use postgres::config::{Host, SslMode};

use super::link::failure;
use super::tls::{Trust, Verify};
use crate::{Error, Result};

pub(super) struct Target {
    pub config: Config,
    pub trust: Trust,
    /// The URL without its password or options.
    pub location: String,
}

pub(super) fn parse(url: &str) -> Result<Target> {
    let refuse = |reason: &str| Error::Database(reason.into());
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let (credentials, rest) = rest.split_at(rest.find('@').map_or(0, |at| at + 1));
    if rest.contains('@') || credentials.contains(['?', '/']) {
        return Err(refuse(
            "in a user name, password or option, write @ as %40, / as %2F and ? as %3F",
        ));
    }
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));

    // The client knows only some of libpq's TLS options, so they are all taken out here.
    let (mut mode, mut trust, mut others) = ("prefer".to_owned(), Trust::default(), Vec::new());
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        let value = percent_decode_str(value).decode_utf8_lossy();
        match name {
            "sslmode" => mode = value.trim().to_lowercase(),
            "sslrootcert" if value == "system" => trust.system_roots = true,
            "sslrootcert" => trust.roots = Some(PathBuf::from(&*value)),
            "sslcert" => trust.certificate = Some(PathBuf::from(&*value)),
            "sslkey" => trust.key = Some(PathBuf::from(&*value)),
            _ => others.push(option),
        }
    }
    let has_roots = trust.roots.is_some();
    let ssl_mode;
    (ssl_mode, trust.verify) = match mode.as_str() {
        "disable" => (SslMode::Disable, Verify::Nothing),
        "verify-full" => (SslMode::Require, Verify::IssuerAndName),
        // Anyone can get a certificate from a public authority, so only its name proves anything.
        "prefer" | "require" | "verify-ca" if trust.system_roots => {
            (SslMode::Require, Verify::IssuerAndName)
        }
        "verify-ca" => (SslMode::Require, Verify::Issuer),
        "require" => (SslMode::Require, if has_roots { Verify::Issuer } else { Verify::Nothing }),
        "prefer" | "allow" => {
            (SslMode::Prefer, if has_roots { Verify::Issuer } else { Verify::Nothing })
        }
        _ => {
            return Err(refuse(
                "sslmode must be disable, allow, prefer, require, verify-ca or verify-full",
            ));
        }
    };

    let separator = if others.is_empty() { "" } else { "?" };
    let mut config: Config =
        format!("postgres://{credentials}{address}{separator}{}", others.join("&"))
            .parse()
            .map_err(failure)?;
    config.ssl_mode(ssl_mode);
    if config.get_application_name().is_none() {
        config.application_name("quartzite");
    }
    // By default the client waits for ever to connect, and two hours to notice a dead server.
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(Duration::from_secs(5));
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(15));
    }
    if config.get_keepalives_interval().is_none() {
        config
            .keepalives_idle(Duration::from_secs(5))
            .keepalives_interval(Duration::from_secs(5))
            .keepalives_retries(2);
    }
    Ok(Target { location: describe(&config), config, trust })
}

fn describe(config: &Config) -> String {
    let ports = config.get_ports();
    let host = |(index, host): (usize, &Host)| {
        let port = ports.get(index).or(ports.first()).unwrap_or(&5432);
        match host {
            Host::Tcp(name) => format!("{name}:{port}"),
            #[cfg(unix)]
            Host::Unix(folder) => format!("{}:{port}", folder.display()),
        }
    };
    let hosts: Vec<_> = config.get_hosts().iter().enumerate().map(host).collect();
    let user = config.get_user().map(|user| format!("{user}@")).unwrap_or_default();
    format!("postgres://{user}{}/{}", hosts.join(","), config.get_dbname().unwrap_or_default())
}
