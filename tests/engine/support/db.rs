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
    #[cfg(feature = "postgres")]
    client: std::sync::Mutex<Option<quartzite::postgres::Client>>,
}

impl Db {
    /// A new file or, in a child process, its parent's.
    pub fn sqlite(test: &'static str) -> Self {
        let test = test.split_once("::").map_or(test, |(_, name)| name);
        let parents = std::env::var(super::child::LOCATION).ok();
        let folder = parents.is_none().then(|| tempfile::tempdir().unwrap());
        let own = folder.as_ref().map(|folder| folder.path().join("jobs.db").display().to_string());
        Self {
            location: parents.or(own).unwrap(),
            test,
            folder,
            #[cfg(feature = "postgres")]
            client: Default::default(),
        }
    }

    /// A new database on the shared server or, in a child process, its parent's.
    #[cfg(feature = "postgres")]
    pub fn postgres(test: &'static str) -> Self {
        let db = Self::sqlite(test);
        if db.folder.is_some() {
            Self { location: super::server::SHARED.new_database(), ..db }
        } else {
            db
        }
    }

    pub fn moved_to(&self, location: String) -> Self {
        Self { location, test: self.test, ..Self::sqlite("") }
    }

    /// Runs statements on PostgreSQL, if that is where this database is.
    #[cfg(feature = "postgres")]
    fn on_postgres(&self, sql: &str) -> Option<Result<Vec<String>, String>> {
        use quartzite::postgres::{Client, NoTls, SimpleQueryMessage};
        let run = || {
            let mut slot = self.client.lock().unwrap();
            let mut client = slot
                .take()
                .and_then(|mut client| client.batch_execute("").is_ok().then_some(client));
            let messages = client
                .get_or_insert_with(|| Client::connect(&self.location, NoTls).unwrap())
                .simple_query(sql);
            *slot = client;
            let text = |message: &SimpleQueryMessage| match message {
                SimpleQueryMessage::Row(row) => Some(
                    (0..row.len()).map(|i| row.get(i).unwrap_or("")).collect::<Vec<_>>().join("|"),
                ),
                _ => None,
            };
            Ok(messages.map_err(|error| format!("{error:?}"))?.iter().filter_map(text).collect())
        };
        // On a thread of its own, since the test may be inside a runtime.
        self.location
            .starts_with("postgres:")
            .then(|| std::thread::scope(|scope| scope.spawn(run).join().unwrap()))
    }

    #[cfg(not(feature = "postgres"))]
    fn on_postgres(&self, _: &str) -> Option<Result<Vec<String>, String>> {
        None
    }

    pub fn folder(&self) -> PathBuf {
        self.folder.as_ref().unwrap().path().to_owned()
    }

    pub fn open(&self) -> JobStore {
        let options = JobStore::options();
        // Children are there to be killed, and the wait for their lease should be short.
        #[cfg(feature = "postgres")]
        let options =
            if super::Child::role().is_some() { options.lease(super::secs(2)) } else { options };
        options.open(&self.location).unwrap()
    }

    /// A connection like the shell's, with foreign keys off.
    pub fn connect(&self) -> Connection {
        let connection = Connection::open(&self.location).unwrap();
        connection.busy_timeout(PATIENCE).unwrap();
        connection.execute_batch("PRAGMA foreign_keys = OFF").unwrap();
        connection
    }

    /// Runs statements in the oldest shell that is supported, and returns what it printed.
    pub fn old_shell(&self, sql: &str) -> Result<String, String> {
        let program =
            std::env::var("QUARTZITE_OLD_SQLITE3").expect("QUARTZITE_OLD_SQLITE3 names the shell");
        let output = std::process::Command::new(program)
            .args(["-cmd", ".timeout 5000", &self.location, sql])
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }

    pub fn try_sql(&self, sql: &str) -> Result<(), String> {
        match self.on_postgres(sql) {
            Some(result) => result.map(drop),
            None => self.connect().execute_batch(sql).map_err(|error| error.to_string()),
        }
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) {
        self.try_sql(sql).unwrap();
    }

    /// Each row as its cells joined by `|`, with `NULL` empty.
    #[track_caller]
    pub fn rows(&self, sql: &str) -> Vec<String> {
        if let Some(rows) = self.on_postgres(sql) {
            return rows.unwrap();
        }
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
