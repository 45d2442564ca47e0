//! What both databases share about formats: which may be used, and how a migration reports.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// A migration that is quicker than this logs no step.
const LOG_INTERVAL: Duration = Duration::from_secs(1);

/// Is told how many steps of a migration are done, and how many there are.
pub(crate) type OnMigration = Arc<dyn Fn(u64, u64) + Send + Sync>;

/// What opening a store may do to it, from the most to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum OpenMode {
    CreateIfMissing,
    MustExist,
    ReadOnly,
}

impl OpenMode {
    /// Refuses a store that would first have to be created or migrated, unless this mode allows that.
    pub(super) fn admit(self, format: usize, newest: usize) -> Result<()> {
        if format == 0 && self != Self::CreateIfMissing {
            return Err(Error::Database("it has no Quartzite tables".into()));
        }
        if format < newest && self == Self::ReadOnly {
            return Err(Error::Database(format!(
                "it has format {format}, and reading does not change it; stop its schedulers and run `quartzite init` on it to migrate it to format {newest}"
            )));
        }
        Ok(())
    }
}

pub(super) fn opened_read_only() -> Error {
    Error::invalid("the store", "it was opened read-only")
}

/// The number of a stored format, which is 0 where there are no tables yet. A newer one is an error.
pub(super) fn known_format(stored: Option<String>, newest: usize) -> Result<usize> {
    let Some(text) = stored else { return Ok(0) };
    text.parse().ok().filter(|&format| format <= newest).ok_or_else(|| {
        Error::Database(format!("it has format {text}, and this version of Quartzite reads formats up to {newest}; upgrade Quartzite"))
    })
}

/// Every transaction begins with this check, so that none commits after another program's migration.
pub(super) fn require_format(stored: Option<&str>, expected: usize) -> Result<()> {
    match stored {
        Some(text) if text.parse() == Ok(expected) => Ok(()),
        Some(text) => Err(Error::FormatChanged { found: text.into(), expected }),
        None => {
            Err(Error::Database("quartzite_meta has lost the row that names the format".into()))
        }
    }
}

/// A scheduler of an older format would go on writing rows in that format.
pub(super) fn require_no_schedulers(alive: &[String], format: usize) -> Result<()> {
    if alive.is_empty() {
        return Ok(());
    }
    Err(Error::Database(format!(
        "it has format {format}, and cannot be migrated while these schedulers are running it: {}; stop them first",
        alive.join(", ")
    )))
}

/// Runs the migrations that follow `format`, a step at a time. The last step that it reports is
/// `finish`, which commits. Creating a store, from format 0, reports nothing.
pub(super) fn run_migrations<C: ?Sized>(
    connection: &mut C,
    (migrations, format): (&[&str], usize),
    on_migration: Option<&OnMigration>,
    mut run_step: impl FnMut(&mut C, &str) -> Result<()>,
    finish: impl FnOnce(&mut C) -> Result<()>,
) -> Result<()> {
    if format == 0 {
        migrations.iter().try_for_each(|migration| run_step(connection, migration))?;
        return finish(connection);
    }
    let steps: Vec<&str> = migrations[format..].iter().flat_map(|sql| steps(sql)).collect();
    let total = steps.len() + 1;
    let report = |done: usize| on_migration.inspect(|tell| tell(done as u64, total as u64));
    let (began, mut logged) = (Instant::now(), Instant::now());
    tracing::info!("migrating the store from format {format} to format {}", migrations.len());
    for (done, step) in steps.iter().enumerate() {
        report(done);
        run_step(connection, step)?;
        if logged.elapsed() >= LOG_INTERVAL {
            logged = Instant::now();
            tracing::info!("migrating the store: {} of {total} steps are done", done + 1);
        }
    }
    report(steps.len());
    finish(connection)?;
    report(total);
    tracing::info!("migrated the store in {:.1?}", began.elapsed());
    Ok(())
}

/// Cuts a migration between statements. It rests on how the files are laid out: a statement begins
/// at the margin, and the statements in a trigger's body are indented.
fn steps(sql: &str) -> Vec<&str> {
    let (mut steps, mut start, mut end) = (Vec::new(), 0, 0);
    for line in sql.split_inclusive('\n') {
        end += line.len();
        let (step, rest) = (&sql[start..end], &sql[end..]);
        let is_in_body =
            step.matches("$$").count() % 2 == 1 || rest.starts_with(' ') || rest.starts_with("END");
        let ends_statement = line.trim_end().ends_with(';') && !line.contains("--");
        if rest.is_empty() || (ends_statement && !is_in_body) {
            steps.push(step);
            start = end;
        }
    }
    steps
}

/// Whether SQL text has this name as a whole word.
pub(super) fn mentions(sql: &str, name: &str) -> bool {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    sql.match_indices(name).any(|(at, _)| {
        !sql[..at].ends_with(is_in_word) && !sql[at + name.len()..].starts_with(is_in_word)
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_migration_is_cut_only_between_statements() {
        let parts = [
            "-- A note;\nDROP TABLE a;\n",
            "CREATE TRIGGER t AFTER DELETE ON b\nBEGIN\n    SELECT 1;\n    SELECT 2;\nEND;\n",
            "\nDO $$\nDECLARE x INT;\nBEGIN\n    NULL;\nEND $$;\n",
            "SELECT 3",
        ];
        assert_eq!(super::steps(&parts.concat()), parts);
    }
}
