//! The operations page and HTTP API; see [`Admin`].
//!
//! Everything here is built on the crate's public API.

mod access;
mod api;
mod database;
mod details;
mod filters;
mod guard;
mod input;
mod metrics;
mod pages;
mod problem;
mod routes;
mod server;
mod shared;

use std::net::TcpListener;
use std::sync::Arc;
use std::{fmt, io};

use self::access::{Access, READ_TOKEN_VARIABLE, Role, TOKEN_VARIABLE, Token, Tokens};
use self::database::Database;
use self::shared::Shared;
use crate::{JobStore, Result};

/// The operations page, JSON API and Prometheus metrics of one store.
///
/// Everything but `/healthz` and the sign-in page needs a token. No scheduler has to run in the
/// same process.
///
/// ```
/// use quartzite::JobStore;
/// use quartzite::admin::Admin;
///
/// let admin = Admin::from_env(JobStore::in_memory()?)?;
/// if let Some(token) = admin.generated_token() {
///     eprintln!("sign in at /scheduler with {token}");
/// }
/// let app: axum::Router = axum::Router::new().nest_service("/scheduler", admin.router());
/// # quartzite::Result::<()>::Ok(())
/// ```
pub struct Admin {
    store: JobStore,
    tokens: Tokens,
    generated: Option<String>,
}

/// The names of the two tokens that are given none.
const FULL_NAME: &str = "admin";
const READER_NAME: &str = "read-only";

/// The version of `axum` whose router [`Admin::router`] returns.
pub use axum;

impl Admin {
    /// Takes the token from `QUARTZITE_ADMIN_TOKEN`, or generates one if that is not set; see
    /// [`generated_token`](Self::generated_token). `QUARTZITE_ADMIN_READ_TOKEN`, if set, is the
    /// [read-only token](Self::read_token).
    ///
    /// # Errors
    /// If a variable is set but blank or not printable ASCII, or the two tokens are the same.
    pub fn from_env(store: JobStore) -> Result<Self> {
        let given = Token::from_env(TOKEN_VARIABLE)?;
        let is_generated = given.is_none();
        let token = given.map_or_else(Token::generate, Ok)?;
        let mut admin = Self::new(store, token.as_str())?;
        admin.generated = is_generated.then(|| token.as_str().to_owned());
        if let Some(token) = Token::from_env(READ_TOKEN_VARIABLE)? {
            admin.tokens.add(READER_NAME, Role::Reader, token, READ_TOKEN_VARIABLE)?;
        }
        Ok(admin)
    }

    /// Uses this token, less any space around it, and ignores the environment.
    ///
    /// # Errors
    /// If the token is blank or not printable ASCII.
    pub fn new(store: JobStore, token: &str) -> Result<Self> {
        let admin = Self { store, tokens: Tokens::default(), generated: None };
        admin.with_token(FULL_NAME, Role::Operator, token, "admin token")
    }

    /// Adds a second token, which can change nothing and is shown no job data.
    ///
    /// # Errors
    /// If the token is blank, is not printable ASCII, or is the same as another.
    pub fn read_token(self, token: &str) -> Result<Self> {
        self.with_token(READER_NAME, Role::Reader, token, "read-only admin token")
    }

    /// Adds a token with full access, whose changes are recorded under this name. It replaces an
    /// earlier one of that name. The first token is named `admin`.
    ///
    /// # Errors
    /// If the name is blank, or the token is blank, is not printable ASCII or is the same as another.
    pub fn named_token(self, name: &str, token: &str) -> Result<Self> {
        self.with_token(name, Role::Operator, token, &format!("admin token {name}"))
    }

    fn with_token(mut self, name: &str, role: Role, token: &str, subject: &str) -> Result<Self> {
        self.tokens.add(name, role, Token::parse(token, subject)?, subject)?;
        Ok(self)
    }

    /// The token, if [`from_env`](Self::from_env) generated it. It is kept nowhere else, so show it
    /// to the operator.
    pub fn generated_token(&self) -> Option<&str> {
        self.generated.as_deref()
    }

    /// The routes, to serve as they are or under any path.
    ///
    /// [`nest_service`](axum::Router::nest_service) at `/ops` answers both `/ops` and `/ops/`;
    /// [`nest`](axum::Router::nest) answers the spelling that it was given. The runtime must have
    /// its timer enabled.
    pub fn router(self) -> axum::Router {
        routes::router(Arc::new(Shared {
            database: Database::new(self.store),
            access: Access::new(self.tokens),
        }))
    }

    /// Serves the routes on this thread for as long as the process lives, for a program that has
    /// no async runtime. It keeps at most 128 connections, and closes idle and slow ones.
    ///
    /// ```no_run
    /// # use quartzite::{JobStore, admin::Admin};
    /// let admin = Admin::from_env(JobStore::open("jobs.db")?)?;
    /// let listener = std::net::TcpListener::bind("127.0.0.1:8080")?;
    /// std::thread::spawn(move || admin.serve(listener));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// If the operating system refuses to set up the runtime or the listener.
    ///
    /// # Panics
    /// If it is called from async code, which should serve the [`router`](Self::router).
    pub fn serve(self, listener: TcpListener) -> io::Result<()> {
        listener.set_nonblocking(true)?;
        tokio::runtime::Builder::new_current_thread()
            .thread_name("quartzite-admin")
            .enable_all()
            .build()?
            .block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener)?;
                server::serve(listener, self.router(), server::LIMITS).await
            })
    }
}

/// Leaves out the tokens.
impl fmt::Debug for Admin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admin").field("store", &self.store).finish_non_exhaustive()
    }
}
