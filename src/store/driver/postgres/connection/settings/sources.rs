//! Gathers settings in libpq's order: the connection string, its service, and the environment.

use std::env::VarError;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use super::keywords::{KEYWORDS, LACKING, Settings};
use super::{service, syntax};
use crate::{Error, Result};

/// This belongs to the process, as the environment does.
static PGPASSWORD_IS_A_STORES: AtomicBool = AtomicBool::new(false);

/// Whether `PGPASSWORD` holds the password of a store that this process has opened. If not, it was
/// set for someone else, such as a job that runs `pg_dump`.
#[cfg(feature = "command")]
pub(crate) fn pgpassword_is_a_stores() -> bool {
    PGPASSWORD_IS_A_STORES.load(Ordering::Relaxed)
}

pub(super) fn gather(connection_string: &str) -> Result<Settings> {
    let (mut settings, environment) = (syntax::parse(connection_string)?, environment()?);
    let naming = if settings.text("service").is_some() { &settings } else { &environment };
    if let Some(name) = naming.text("service") {
        let found = service::find(name, users_file(".pg_service.conf", ".pg_service.conf"))?;
        let found = found.ok_or_else(|| naming.refuse("service", "is in no service file"))?;
        settings.fill_from(found);
    }
    let pgpassword = environment.text("password").map(str::to_owned);
    settings.fill_from(environment);
    if pgpassword.is_some() && pgpassword.as_deref() == settings.text("password") {
        PGPASSWORD_IS_A_STORES.store(true, Ordering::Relaxed);
    }
    LACKING.iter().try_for_each(|(keyword, _)| settings.forbid(keyword))?;
    Ok(settings)
}

fn environment() -> Result<Settings> {
    let mut settings = Settings::default();
    // The old variable comes first, so that `PGSSLMODE` overrides it.
    let all = [("requiressl", Some("PGREQUIRESSL"))].iter().chain(KEYWORDS).chain(LACKING);
    for (keyword, variable) in all.filter_map(|&(keyword, variable)| Some((keyword, variable?))) {
        match std::env::var(variable) {
            Ok(value) => settings.set(keyword, &value, Some(variable))?,
            Err(VarError::NotPresent) => {}
            Err(VarError::NotUnicode(_)) => {
                return Err(Error::Database(format!("{variable} is not UTF-8")));
            }
        }
    }
    Ok(settings)
}

/// Where libpq looks for one of the user's own files.
pub(super) fn users_file(in_home: &str, on_windows: &str) -> Option<PathBuf> {
    if cfg!(windows) {
        Some(PathBuf::from(std::env::var_os("APPDATA")?).join("postgresql").join(on_windows))
    } else {
        Some(std::env::home_dir()?.join(in_home))
    }
}
