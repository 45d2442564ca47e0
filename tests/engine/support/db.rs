use std::path::PathBuf;

use quartzite::JobStore;
use quartzite::rusqlite::Connection;
use quartzite::rusqlite::types::ValueRef;

use super::PATIENCE;

/// A database for one test, with an operator's view of it.
pub struct Db {
    pub location: String,
    /// The test's name in its binary.
    pub test: &'static str,
    folder: Option<tempfile::TempDir>,
}

impl Db {
    /// A new file or, in a child process, its parent's.
    pub fn sqlite(test: &'static str) -> Self {
        let test = test.split_once("::").map_or(test, |(_, name)| name);
        if let Ok(location) = std::env::var(super::child::LOCATION) {
            return Self { location, test, folder: None };
        }
        let folder = tempfile::tempdir().unwrap();
        Self {
            location: folder.path().join("jobs.db").display().to_string(),
            test,
            folder: Some(folder),
        }
    }

    pub fn folder(&self) -> PathBuf {
        self.folder.as_ref().unwrap().path().to_owned()
    }

    pub fn open(&self) -> JobStore {
        JobStore::open(&self.location).unwrap()
    }

    /// A connection like the shell's, with foreign keys off.
    pub fn connect(&self) -> Connection {
        let connection = Connection::open(&self.location).unwrap();
        connection.busy_timeout(PATIENCE).unwrap();
        connection.execute_batch("PRAGMA foreign_keys = OFF").unwrap();
        connection
    }

    pub fn try_sql(&self, sql: &str) -> Result<(), String> {
        self.connect().execute_batch(sql).map_err(|error| error.to_string())
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) {
        self.try_sql(sql).unwrap();
    }

    /// Each row as its cells joined by `|`, with `NULL` empty.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        let connection = self.connect();
        let mut statement = connection.prepare(sql).unwrap();
        let columns = statement.column_count();
        let cell = |value: ValueRef| match value {
            ValueRef::Null => String::new(),
            ValueRef::Integer(number) => number.to_string(),
            ValueRef::Real(number) => format!("{number:?}"),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => String::from_utf8_lossy(bytes).into(),
        };
        let rows = statement.query_map([], |row| {
            Ok((0..columns).map(|i| cell(row.get_ref_unwrap(i))).collect::<Vec<_>>().join("|"))
        });
        rows.unwrap().map(Result::unwrap).collect()
    }

    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        self.rows(sql).concat()
    }

    #[track_caller]
    pub fn count(&self, from_where: &str) -> usize {
        self.value(&format!("SELECT count(*) FROM {from_where}")).parse().unwrap()
    }

    /// An operator's edit of one trigger.
    #[track_caller]
    pub fn set(&self, trigger: &str, assignments: &str) {
        self.sql(&format!(
            "UPDATE quartzite_triggers SET {assignments} WHERE trigger_name = '{trigger}'"
        ));
    }

    #[track_caller]
    pub fn cell(&self, trigger: &str, column: &str) -> String {
        self.value(&format!(
            "SELECT {column} FROM quartzite_triggers WHERE trigger_name = '{trigger}'"
        ))
    }

    #[track_caller]
    pub fn state(&self, trigger: &str) -> String {
        self.cell(trigger, "trigger_state")
    }

    /// The outcomes of a job's runs, oldest first.
    #[track_caller]
    pub fn outcomes(&self, job: &str) -> Vec<String> {
        self.rows(&format!(
            "SELECT outcome FROM quartzite_runs WHERE job_name = '{job}' ORDER BY run_id"
        ))
    }
}
