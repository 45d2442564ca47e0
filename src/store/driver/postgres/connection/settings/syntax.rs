//! Reads a connection string in either of its forms: a URL, or `keyword=value` pairs.

use percent_encoding::percent_decode_str;

use super::keywords::Settings;
use crate::{Error, Result};

fn refuse(reason: &str) -> Error {
    Error::Database(reason.into())
}

pub(super) fn parse(text: &str) -> Result<Settings> {
    match text.split_once("://") {
        Some((scheme, rest)) if !scheme.contains('=') => url(rest),
        _ => pairs(text),
    }
}

/// Reads `user:password@host:port,host:port/database?keyword=value`, of which any part may be absent.
fn url(text: &str) -> Result<Settings> {
    let (credentials, rest) = text.split_once('@').unwrap_or(("", text));
    if rest.contains('@') || credentials.contains(['?', '/']) {
        return Err(refuse(
            "in a user name, password or option, write @ as %40, / as %2F and ? as %3F",
        ));
    }
    let (user, password) = credentials.split_once(':').unwrap_or((credentials, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (addresses, database) = rest.split_once('/').unwrap_or((rest, ""));
    let addresses = addresses.split(',').map(host_and_port).collect::<Result<Vec<_>>>()?;
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.into_iter().unzip();
    let (hosts, ports) = (hosts.join(","), ports.join(","));

    let decode = |text| {
        let decoded = percent_decode_str(text).decode_utf8();
        decoded.map_err(|_| refuse("a part of it is not UTF-8; write % as %25"))
    };
    let mut settings = Settings::default();
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &hosts),
        ("port", &ports),
        ("dbname", database),
    ];
    for (keyword, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
        settings.set(keyword, &decode(value)?, None)?;
    }
    for option in query.split('&').filter(|option| !option.is_empty()) {
        let (keyword, value) = option
            .split_once('=')
            .ok_or_else(|| refuse("an option has no =; in a value, write & as %26"))?;
        settings.set(&decode(keyword)?, &decode(value)?, None)?;
    }
    Ok(settings)
}

fn host_and_port(address: &str) -> Result<(&str, &str)> {
    let Some(bracketed) = address.strip_prefix('[') else {
        return Ok(address.split_once(':').unwrap_or((address, "")));
    };
    (bracketed.split_once("]:"))
        .or_else(|| Some((bracketed.strip_suffix(']')?, "")))
        .ok_or_else(|| refuse("write an IPv6 address as [::1] or [::1]:5432"))
}

fn pairs(text: &str) -> Result<Settings> {
    let unquoted = "write each setting as keyword=value, and a value with spaces in single quotes";
    let (mut settings, mut rest) = (Settings::default(), text.trim_start());
    let mut follows_password = false;
    while !rest.is_empty() {
        let (keyword, after) = rest.split_once('=').ok_or_else(|| refuse(unquoted))?;
        let keyword = keyword.trim_end();
        if keyword.contains(char::is_whitespace) {
            return Err(refuse(unquoted));
        }
        let (value, after) = value(after.trim_start())?;
        match settings.set(keyword, &value, None) {
            // What looks like a keyword may be the rest of the password.
            Err(_) if follows_password => {
                return Err(refuse(&format!("the word after the password is unknown; {unquoted}")));
            }
            result => result?,
        }
        (follows_password, rest) = (keyword == "password", after.trim_start());
    }
    Ok(settings)
}

/// The value that `text` starts with, and what follows it.
fn value(text: &str) -> Result<(String, &str)> {
    let quoted = text.strip_prefix('\'');
    let (mut characters, mut value) = (quoted.unwrap_or(text).chars(), String::new());
    loop {
        match (characters.next(), quoted) {
            (Some('\\'), _) => value.extend(characters.next()),
            (Some('\''), Some(_)) | (None, None) => break,
            (Some(space), None) if space.is_ascii_whitespace() => break,
            (Some(other), _) => value.push(other),
            (None, Some(_)) => return Err(refuse("a quoted value has no closing quote")),
        }
    }
    Ok((value, characters.as_str()))
}
