//! Tokens, sessions, and who a request comes from.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, COOKIE, HOST, ORIGIN};
use axum::http::uri::Authority;
use parking_lot::Mutex;
use subtle::ConstantTimeEq;

use crate::{Error, Result};

pub(super) const TOKEN_VARIABLE: &str = "QUARTZITE_ADMIN_TOKEN";
pub(super) const READ_TOKEN_VARIABLE: &str = "QUARTZITE_ADMIN_READ_TOKEN";

const SESSION_LIFE: Duration = Duration::from_secs(24 * 3600);
/// The most sessions that are kept for each role. Roles are counted apart, so that readers cannot
/// crowd operators out.
const MOST_SESSIONS: usize = 256;

/// What a caller may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Operator,
    Reader,
}

/// Who a request comes from.
#[derive(Clone, Debug)]
pub(super) struct Caller {
    /// The actor of its changes in the record.
    pub name: Arc<str>,
    pub role: Role,
}

/// The tokens that are accepted, and whom each stands for.
#[derive(Default)]
pub(super) struct Tokens(Vec<(Token, Caller)>);

impl Tokens {
    /// Adds a token, in place of any that has the same name and role. `subject` names it in an error.
    pub(super) fn add(
        &mut self,
        name: &str,
        role: Role,
        token: Token,
        subject: &str,
    ) -> Result<()> {
        let name = name.trim();
        if name.is_empty() {
            return Err(refusal(subject, "its name is empty"));
        }
        self.0.retain(|(_, caller)| (&*caller.name, caller.role) != (name, role));
        if let Some(other) = self.caller(token.as_str()) {
            let reason = format!("it is the same as the token named {}", other.name);
            return Err(refusal(subject, &reason));
        }
        self.0.push((token, Caller { name: name.into(), role }));
        Ok(())
    }

    fn caller(&self, text: &str) -> Option<Caller> {
        self.0.iter().find(|(token, _)| token.is(text.trim())).map(|(_, caller)| caller.clone())
    }
}

/// A secret that can travel in a header.
pub(super) struct Token(String);

impl Token {
    pub(super) fn parse(text: &str, subject: &str) -> Result<Self> {
        match text.trim() {
            "" => Err(refusal(subject, "it is empty; give it a long random value")),
            text if text.bytes().all(|byte| matches!(byte, b' '..=b'~')) => Ok(Self(text.into())),
            _ => Err(refusal(subject, "it must be printable ASCII, to fit in an HTTP header")),
        }
    }

    pub(super) fn from_env(variable: &str) -> Result<Option<Self>> {
        std::env::var_os(variable)
            .map(|value| Self::parse(&value.to_string_lossy(), variable))
            .transpose()
    }

    pub(super) fn generate() -> Result<Self> {
        let mut bytes = [0; 24];
        getrandom::fill(&mut bytes)
            .map_err(|error| Error::System(format!("cannot generate a secret: {error}")))?;
        Ok(Self(bytes.iter().map(|byte| format!("{byte:02x}")).collect()))
    }

    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    fn is(&self, text: &str) -> bool {
        self.0.as_bytes().ct_eq(text.as_bytes()).into()
    }
}

fn refusal(subject: &str, reason: &str) -> Error {
    Error::Invalid { subject: subject.into(), reason: reason.into() }
}

struct Session {
    id: Token,
    caller: Caller,
    started: Instant,
}

/// The tokens, and the sessions that were opened with them.
pub(super) struct Access {
    tokens: Tokens,
    /// The open sessions, oldest first.
    sessions: Mutex<Vec<Session>>,
}

impl Access {
    pub(super) fn new(tokens: Tokens) -> Self {
        Self { tokens, sessions: Mutex::default() }
    }

    /// Whom a request's bearer token stands for or, if it has none, its session.
    pub(super) fn caller(&self, headers: &HeaderMap) -> Option<Caller> {
        if let Some(token) = bearer(headers) {
            return self.caller_of_token(token);
        }
        let name = session_cookie_name(headers);
        let sessions = self.sessions.lock();
        let mut live = sessions.iter().filter(|session| session.started.elapsed() < SESSION_LIFE);
        live.find(|session| cookies(headers, &name).any(|id| session.id.is(id)))
            .map(|session| session.caller.clone())
    }

    pub(super) fn caller_of_token(&self, text: &str) -> Option<Caller> {
        self.tokens.caller(text)
    }

    /// Opens a session, and returns its `Set-Cookie` value.
    pub(super) fn sign_in(&self, caller: Caller, headers: &HeaderMap) -> Result<String> {
        let role = caller.role;
        let id = Token::generate()?;
        let cookie = session_cookie(headers, id.as_str(), SESSION_LIFE);
        let mut sessions = self.sessions.lock();
        if sessions.iter().filter(|session| session.caller.role == role).count() >= MOST_SESSIONS
            && let Some(oldest) = sessions.iter().position(|session| session.caller.role == role)
        {
            sessions.remove(oldest);
        }
        sessions.push(Session { id, caller, started: Instant::now() });
        Ok(cookie)
    }

    /// Ends a request's session, and returns the `Set-Cookie` value that removes its cookie.
    pub(super) fn sign_out(&self, headers: &HeaderMap) -> String {
        let name = session_cookie_name(headers);
        self.sessions.lock().retain(|session| !cookies(headers, &name).any(|id| session.id.is(id)));
        session_cookie(headers, "", Duration::ZERO)
    }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token)
}

/// The values of the cookies of this name: a browser sends one for each path that matches.
pub(super) fn cookies<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    // The header is read as bytes, because another application's cookie in it need not be ASCII.
    (headers.get_all(COOKIE).iter())
        .flat_map(|header| header.as_bytes().split(|&byte| byte == b';'))
        .filter_map(move |pair| {
            str::from_utf8(pair).ok()?.trim().strip_prefix(name)?.strip_prefix('=')
        })
}

/// Browsers share a host's cookies between its ports, so the name carries the port.
fn session_cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    match host.and_then(|host| host.port_u16()) {
        Some(port) => format!("quartzite_session_{port}"),
        None => "quartzite_session".into(),
    }
}

/// With no `Path`, a cookie belongs to the folder of the page that set it: the mount point as the
/// browser sees it, even through a proxy.
fn session_cookie(headers: &HeaderMap, id: &str, life: Duration) -> String {
    let https = headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let secure = if https { "; Secure" } else { "" };
    let name = session_cookie_name(headers);
    format!("{name}={id}; Max-Age={}; HttpOnly; SameSite=Lax{secure}", life.as_secs())
}
