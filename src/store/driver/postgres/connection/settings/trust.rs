//! The meanings that libpq gives to `sslmode` and its companions.

use std::path::PathBuf;

use rustls::version::{TLS12, TLS13};
use tokio_postgres::config::SslNegotiation;

use super::super::tls::{Trust, Verify};
use super::keywords::Settings;
use super::sources::users_file;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

const MODES: &[(&str, Mode)] = &[
    ("disable", Mode::Disable),
    // libpq tries clear text first. Trying TLS first reaches the same servers.
    ("allow", Mode::Prefer),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyCa),
    ("verify-full", Mode::VerifyFull),
];

/// How TLS is to be used over TCP, if at all.
pub(super) fn read(settings: &Settings) -> Result<Option<Trust>> {
    let mut mode = settings.choice("sslmode", MODES)?.unwrap_or(Mode::Prefer);
    let system_roots = settings.text("sslrootcert") == Some("system");
    match mode {
        Mode::Disable if system_roots => {
            return Err(settings.refuse("sslrootcert", "=system needs sslmode=verify-full"));
        }
        Mode::Disable => return Ok(None),
        // Anyone can get a certificate from a public authority, so only its name proves anything.
        _ if system_roots => mode = Mode::VerifyFull,
        _ => {}
    }
    let given = |keyword| settings.text(keyword).map(PathBuf::from);
    let usual = |name| users_file(&format!(".postgresql/{name}"), name);
    let existing = |name| usual(name).filter(|path| path.exists());

    // Under `prefer`, libpq answers a failed check with clear text, so the usual file protects nothing.
    let usual_roots = existing("root.crt").filter(|_| mode != Mode::Prefer);
    let roots = given("sslrootcert").or(usual_roots).filter(|_| !system_roots);
    let verify = match (mode, &roots) {
        (Mode::VerifyFull, _) => Verify::IssuerAndName,
        (Mode::VerifyCa, None) => {
            return Err(Error::Database("sslmode=verify-ca needs sslrootcert".into()));
        }
        (_, Some(_)) => Verify::Issuer,
        (_, None) => Verify::Nothing,
    };
    if verify != Verify::Nothing {
        settings.forbid("sslcrl")?;
        settings.forbid("sslcrldir")?;
        if let Some(list) = existing("root.crl").filter(|_| roots.is_some()) {
            let reason = format!("is not supported, and {} is its default", list.display());
            return Err(settings.refuse("sslcrl", &reason));
        }
    }

    let sends_certificate =
        settings.choice("sslcertmode", &[("disable", false), ("allow", true)])?;
    let certificate = given("sslcert").or_else(|| existing("postgresql.crt"));
    let identity = match certificate.filter(|_| sends_certificate != Some(false)) {
        Some(certificate) => match given("sslkey").or_else(|| existing("postgresql.key")) {
            Some(key) => Some((certificate, key)),
            None => return Err(settings.refuse("sslcert", "needs sslkey")),
        },
        None => None,
    };

    let minors = [("TLSv1", 0), ("TLSv1.1", 1), ("TLSv1.2", 2), ("TLSv1.3", 3)];
    let oldest = settings.choice("ssl_min_protocol_version", &minors)?.unwrap_or(2);
    let newest = settings.choice("ssl_max_protocol_version", &minors[2..])?.unwrap_or(3);
    if oldest > newest {
        return Err(settings.refuse("ssl_max_protocol_version", "is below the minimum"));
    }
    let versions = [(3, &TLS13), (2, &TLS12)].into_iter();
    let versions = versions.filter(|(minor, _)| (oldest..=newest).contains(minor));

    let negotiations = [("postgres", SslNegotiation::Postgres), ("direct", SslNegotiation::Direct)];
    Ok(Some(Trust {
        is_required: mode != Mode::Prefer,
        verify,
        roots,
        identity,
        versions: versions.map(|(_, version)| version).collect(),
        sends_name: settings.choice("sslsni", &[("0", false), ("1", true)])?.unwrap_or(true),
        negotiation: settings.choice("sslnegotiation", &negotiations)?.unwrap_or_default(),
    }))
}
