//! libpq's settings by name, and the values that have been given for them.

use std::collections::HashMap;
use std::str::FromStr;

use crate::{Error, Result};

/// The keywords that are accepted, each with the environment variable that can supply it.
pub(super) const KEYWORDS: &[(&str, Option<&str>)] = &[
    ("application_name", Some("PGAPPNAME")),
    ("channel_binding", Some("PGCHANNELBINDING")),
    ("connect_timeout", Some("PGCONNECT_TIMEOUT")),
    ("dbname", Some("PGDATABASE")),
    ("fallback_application_name", None),
    ("gssencmode", Some("PGGSSENCMODE")),
    ("host", Some("PGHOST")),
    ("hostaddr", Some("PGHOSTADDR")),
    ("keepalives", None),
    ("keepalives_count", None),
    ("keepalives_idle", None),
    ("keepalives_interval", None),
    ("load_balance_hosts", Some("PGLOADBALANCEHOSTS")),
    ("min_protocol_version", Some("PGMINPROTOCOLVERSION")),
    ("options", Some("PGOPTIONS")),
    ("passfile", Some("PGPASSFILE")),
    ("password", Some("PGPASSWORD")),
    ("port", Some("PGPORT")),
    ("replication", None),
    ("requirepeer", Some("PGREQUIREPEER")),
    ("service", Some("PGSERVICE")),
    ("ssl_max_protocol_version", Some("PGSSLMAXPROTOCOLVERSION")),
    ("ssl_min_protocol_version", Some("PGSSLMINPROTOCOLVERSION")),
    ("sslcert", Some("PGSSLCERT")),
    ("sslcertmode", Some("PGSSLCERTMODE")),
    ("sslcrl", Some("PGSSLCRL")),
    ("sslcrldir", Some("PGSSLCRLDIR")),
    ("sslkey", Some("PGSSLKEY")),
    ("sslmode", Some("PGSSLMODE")),
    ("sslnegotiation", Some("PGSSLNEGOTIATION")),
    ("sslrootcert", Some("PGSSLROOTCERT")),
    ("sslsni", Some("PGSSLSNI")),
    ("target_session_attrs", Some("PGTARGETSESSIONATTRS")),
    ("tcp_user_timeout", None),
    ("user", Some("PGUSER")),
    // These change nothing here. Text always travels as UTF-8, in protocol 3.0, and uncompressed;
    // a server that asks for GSSAPI is refused.
    ("client_encoding", None),
    ("gssdelegation", None),
    ("gsslib", None),
    ("krbsrvname", None),
    ("max_protocol_version", None),
    ("sslcompression", None),
];

/// The keywords that are refused whatever their value.
pub(super) const LACKING: &[(&str, Option<&str>)] = &[
    ("oauth_client_id", None),
    ("oauth_client_secret", None),
    ("oauth_issuer", None),
    ("oauth_scope", None),
    ("require_auth", Some("PGREQUIREAUTH")),
    ("scram_client_key", None),
    ("scram_server_key", None),
    ("sslkeylogfile", None),
    ("sslpassword", None),
];

struct Given {
    value: String,
    /// The variable or file that it came from, unless that is the connection string.
    origin: Option<String>,
}

#[derive(Default)]
pub(super) struct Settings(HashMap<&'static str, Given>);

impl Settings {
    /// Sets a keyword, over any value that it has. Other spellings become libpq's present one.
    pub(super) fn set(&mut self, name: &str, value: &str, origin: Option<&str>) -> Result<()> {
        let (name, value) = match (name, value) {
            ("ssl", "true") => ("sslmode", "require"),
            ("requiressl", _) if value.starts_with('1') => ("sslmode", "require"),
            ("requiressl", _) => ("sslmode", "prefer"),
            ("keepalives_retries", _) => ("keepalives_count", value),
            _ => (name, value),
        };
        // As in `dbname= password=secret`, or `host=db;password=secret`.
        if ["host", "user", "dbname"].contains(&name) && value.to_lowercase().contains("password=")
        {
            let reason = "the password has become part of another setting; check the one before it";
            return Err(Error::Database(reason.into()));
        }
        let Some((keyword, _)) =
            KEYWORDS.iter().chain(LACKING).find(|(keyword, _)| *keyword == name)
        else {
            return Err(Error::Database(format!("{name:?} is not one of libpq's settings")));
        };
        self.0.insert(keyword, Given { value: value.into(), origin: origin.map(Into::into) });
        Ok(())
    }

    /// Takes from `weaker` whatever has not been given here, not even as an empty value.
    pub(super) fn fill_from(&mut self, weaker: Self) {
        for (keyword, given) in weaker.0 {
            self.0.entry(keyword).or_insert(given);
        }
    }

    /// The value, unless it is missing or empty, either of which asks for the default.
    pub(super) fn text(&self, keyword: &str) -> Option<&str> {
        self.0.get(keyword).map(|given| given.value.as_str()).filter(|value| !value.is_empty())
    }

    /// The items of a value that has one for each host.
    pub(super) fn list(&self, keyword: &str) -> Vec<&str> {
        self.text(keyword).map_or(Vec::new(), |text| text.split(',').map(str::trim).collect())
    }

    pub(super) fn number<T: FromStr>(&self, keyword: &str) -> Result<Option<T>> {
        let parsed = self.text(keyword).map(|text| text.trim().parse()).transpose();
        parsed.map_err(|_| self.refuse(keyword, "must be a whole number"))
    }

    /// The meaning of a value that must be one of a few words, in any letter case.
    pub(super) fn choice<T: Copy>(&self, keyword: &str, words: &[(&str, T)]) -> Result<Option<T>> {
        let Some(text) = self.text(keyword) else { return Ok(None) };
        match words.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim())) {
            Some((_, meaning)) => Ok(Some(*meaning)),
            None => {
                let words: Vec<_> = words.iter().map(|(word, _)| *word).collect();
                let reason = format!("must be {}; no other is supported", words.join(" or "));
                Err(self.refuse(keyword, &reason))
            }
        }
    }

    /// Fails if a setting that cannot be honoured has been given.
    pub(super) fn forbid(&self, keyword: &str) -> Result<()> {
        self.text(keyword).map_or(Ok(()), |_| Err(self.refuse(keyword, "is not supported")))
    }

    /// An error that names a setting and where it was given.
    pub(super) fn refuse(&self, keyword: &str, reason: &str) -> Error {
        Error::Database(match self.0.get(keyword).and_then(|given| given.origin.as_ref()) {
            Some(origin) => format!("{keyword} (from {origin}) {reason}"),
            None => format!("{keyword} {reason}"),
        })
    }
}
