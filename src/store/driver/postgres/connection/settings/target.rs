//! Turns settings into the list of servers to try.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslMode, TargetSessionAttrs};

use super::super::tls::Trust;
use super::keywords::Settings;
use super::passfile::PasswordLookup;
use super::sources::{gather, users_file};
use super::trust;
use crate::{Error, Result};

const DEFAULT_PORT: u16 = 5432;

pub(crate) struct Target {
    /// The servers to try, in order.
    pub servers: Vec<Server>,
    /// None if no server is to be asked for TLS.
    pub trust: Option<Trust>,
    /// A URL with only the user, the hosts and the database.
    pub location: String,
}

/// Each host is tried by itself, so that one which never answers cannot keep the others waiting.
pub(crate) struct Server {
    pub config: Config,
    /// None if a password was given.
    pub lookup: Option<PasswordLookup>,
}

struct Address {
    /// A name, an IP address or the folder of a socket.
    host: String,
    ip: Option<IpAddr>,
    port: u16,
}

impl Address {
    fn is_socket(&self) -> bool {
        self.ip.is_none() && self.host.starts_with('/')
    }
}

impl Target {
    pub(crate) fn new(connection_string: &str) -> Result<Self> {
        let settings = gather(connection_string)?;
        let user = match settings.text("user") {
            Some(user) => user.to_owned(),
            None => whoami::username().map_err(|error| {
                Error::Database(format!("give a user, for this process's has no name: {error}"))
            })?,
        };
        let database = settings.text("dbname").unwrap_or(&user);
        let addresses = addresses(&settings)?;
        let mut common = common_config(&settings, addresses.len())?;
        common.user(&user).dbname(database);
        // As in libpq, a socket never has TLS, whatever `sslmode` says.
        let trust = trust::read(&settings)?.filter(|_| !addresses.iter().all(Address::is_socket));
        if addresses.iter().any(Address::is_socket) {
            settings.forbid("requirepeer")?;
        }
        let passfile = (settings.text("passfile").map(PathBuf::from))
            .or_else(|| users_file(".pgpass", "pgpass.conf"))
            .filter(|_| common.get_password().is_none());

        let server = |address: &Address| {
            let mut config = common.clone();
            config.host(&address.host).port(address.port).ssl_mode(SslMode::Disable);
            if let Some(ip) = address.ip {
                config.hostaddr(ip);
            }
            if let Some(trust) = trust.as_ref().filter(|_| !address.is_socket()) {
                config.ssl_mode(if trust.is_required { SslMode::Require } else { SslMode::Prefer });
                config.ssl_negotiation(trust.negotiation);
            }
            let host = if address.host == default_host() { "localhost" } else { &address.host };
            let key = [host.into(), address.port.to_string(), database.into(), user.clone()];
            Server { config, lookup: passfile.clone().map(|file| PasswordLookup { file, key }) }
        };
        let mut servers: Vec<_> = addresses.iter().map(server).collect();
        let orders = [("disable", false), ("random", true)];
        if settings.choice("load_balance_hosts", &orders)? == Some(true) {
            fastrand::shuffle(&mut servers);
        }
        let hosts: Vec<_> =
            addresses.iter().map(|one| format!("{}:{}", one.host, one.port)).collect();
        let location = format!("postgres://{user}@{}/{database}", hosts.join(","));
        Ok(Self { servers, trust, location })
    }
}

/// libpq's is fixed when it is built: Linux distributions choose the first folder, and others keep
/// the second.
fn default_host() -> &'static str {
    match "/var/run/postgresql" {
        _ if cfg!(windows) => "localhost",
        folder if Path::new(folder).is_dir() => folder,
        _ => "/tmp",
    }
}

fn addresses(settings: &Settings) -> Result<Vec<Address>> {
    let [hosts, ips, ports] = ["host", "hostaddr", "port"].map(|keyword| settings.list(keyword));
    let count = hosts.len().max(ips.len()).max(1);
    if !hosts.is_empty() && !ips.is_empty() && hosts.len() != ips.len() {
        return Err(settings.refuse("hostaddr", "must have one address for each host"));
    }
    if ports.len() > 1 && ports.len() != count {
        return Err(settings.refuse("port", "must have one number, or one for each host"));
    }
    let address = |index: usize| {
        let [host, ip, port] =
            [hosts.get(index), ips.get(index), ports.get(index).or(ports.first())]
                .map(|item| item.copied().filter(|item| !item.is_empty()));
        if host.is_some_and(|host| host.starts_with('@')) {
            return Err(settings.refuse("host", "is an abstract socket, which is not supported"));
        }
        Ok(Address {
            host: host.or(ip).unwrap_or_else(|| default_host()).to_owned(),
            ip: (ip.map(str::parse).transpose())
                .map_err(|_| settings.refuse("hostaddr", "must be an IP address"))?,
            port: (port.map_or(Ok(DEFAULT_PORT), str::parse))
                .map_err(|_| settings.refuse("port", "must be a number up to 65535"))?,
        })
    };
    (0..count).map(address).collect()
}

/// What is the same for every host.
fn common_config(settings: &Settings, hosts: usize) -> Result<Config> {
    settings.choice("gssencmode", &[("disable", ()), ("prefer", ())])?;
    settings.choice("min_protocol_version", &[("3.0", ())])?;
    settings.choice("replication", &["0", "false", "no", "off"].map(|word| (word, ())))?;

    let mut config = Config::new();
    let name = settings.text("application_name").or(settings.text("fallback_application_name"));
    config.application_name(name.unwrap_or("quartzite"));
    if let Some(password) = settings.text("password") {
        config.password(password);
    }
    if let Some(options) = settings.text("options") {
        config.options(options);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    let binding = settings.choice("channel_binding", &bindings)?;
    config.channel_binding(binding.unwrap_or(ChannelBinding::Prefer));
    let kinds = [
        ("any", TargetSessionAttrs::Any),
        ("read-write", TargetSessionAttrs::ReadWrite),
        ("primary", TargetSessionAttrs::ReadWrite),
        ("read-only", TargetSessionAttrs::ReadOnly),
    ];
    // Or it could settle on a standby while the primary is away, and never come back.
    let usual = if hosts > 1 { TargetSessionAttrs::ReadWrite } else { TargetSessionAttrs::Any };
    config.target_session_attrs(settings.choice("target_session_attrs", &kinds)?.unwrap_or(usual));
    set_time_limits(&mut config, settings)?;
    Ok(config)
}

/// libpq's own defaults are to wait for ever to connect, and two hours to notice a dead server. It
/// takes zero or less to ask for those.
fn set_time_limits(config: &mut Config, settings: &Settings) -> Result<()> {
    let positive = |keyword, default: i32| -> Result<Option<u32>> {
        let number = settings.number(keyword)?.unwrap_or(default);
        Ok(u32::try_from(number).ok().filter(|&number| number > 0))
    };
    if let Some(seconds) = positive("connect_timeout", 5)? {
        config.connect_timeout(Duration::from_secs(seconds.into()));
    }
    if let Some(millis) = positive("tcp_user_timeout", 15_000)? {
        config.tcp_user_timeout(Duration::from_millis(millis.into()));
    }
    config.keepalives(positive("keepalives", 1)?.is_some());
    if let Some(seconds) = positive("keepalives_idle", 5)? {
        config.keepalives_idle(Duration::from_secs(seconds.into()));
    }
    if let Some(seconds) = positive("keepalives_interval", 5)? {
        config.keepalives_interval(Duration::from_secs(seconds.into()));
    }
    if let Some(count) = positive("keepalives_count", 2)? {
        config.keepalives_retries(count);
    }
    Ok(())
}
