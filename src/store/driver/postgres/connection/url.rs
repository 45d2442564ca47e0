//! Reads a `postgres://` URL. Nothing here puts any part of one into a message but its user, hosts
//! and database, since the rest may be a password.

use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, LoadBalanceHosts, SslMode, TargetSessionAttrs};

use super::link::failure;
use super::tls::{Trust, Verify};
use crate::{Error, Result};

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct Target {
    /// The servers to try, in order.
    pub servers: Vec<Config>,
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
    let is_given = |name: &str| others.iter().any(|one| one.split('=').next() == Some(name));
    let (hosts, database) = address.split_at(address.find('/').unwrap_or(address.len()));
    let has_several_hosts = hosts.contains(',');
    let configure = |address: &str| {
        let url = format!("postgres://{credentials}{address}{separator}{}", others.join("&"));
        let mut config: Config = url.parse().map_err(failure)?;
        config.ssl_mode(ssl_mode);
        // Or it could settle on a standby while the primary is away, and never come back.
        if has_several_hosts && !is_given("target_session_attrs") {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        add_defaults(&mut config, is_given("keepalives_idle"));
        Ok(config)
    };
    let whole = configure(address)?;
    let location = describe(&whole);
    // Each host is tried by itself, so that one which never answers cannot keep the others waiting.
    if ["host", "hostaddr", "port"].into_iter().any(is_given) {
        return Ok(Target { servers: vec![whole], trust, location });
    }
    let each = hosts.split(',').map(|host| configure(&format!("{host}{database}")));
    let mut servers = each.collect::<Result<Vec<_>>>()?;
    if whole.get_load_balance_hosts() == LoadBalanceHosts::Random {
        fastrand::shuffle(&mut servers);
    }
    Ok(Target { servers, trust, location })
}

/// By default the client waits for ever to connect, and two hours to notice a dead server.
fn add_defaults(config: &mut Config, has_keepalives_idle: bool) {
    if config.get_application_name().is_none() {
        config.application_name("quartzite");
    }
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(CONNECT_TIMEOUT);
    }
    if config.get_tcp_user_timeout().is_none() {
        config.tcp_user_timeout(Duration::from_secs(15));
    }
    if !has_keepalives_idle {
        config.keepalives_idle(Duration::from_secs(5));
    }
    config.keepalives_interval(config.get_keepalives_interval().unwrap_or(Duration::from_secs(5)));
    config.keepalives_retries(config.get_keepalives_retries().unwrap_or(2));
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
