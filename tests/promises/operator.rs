//! A new database, and a person's own connection to it.

use std::time::Duration;

use quartzite::rusqlite::types::Value;
use quartzite::rusqlite::{Connection, params_from_iter};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Database {
    Sqlite,
    #[cfg(feature = "postgres")]
    Postgres,
}

pub struct Operator {
    pub location: String,
    link: Link,
    /// The folder of a file that this has made. It is removed when dropped.
    _folder: Option<TempDir>,
}

enum Link {
    Sqlite(Connection),
    #[cfg(feature = "postgres")]
    Postgres(Box<postgres::Link>),
}

impl Operator {
    pub fn new(database: Database) -> Self {
        match database {
            Database::Sqlite => {
                let folder = TempDir::new().unwrap();
                let operator = Self::connect(&folder.path().join("jobs.db").display().to_string());
                Self { _folder: Some(folder), ..operator }
            }
            #[cfg(feature = "postgres")]
            Database::Postgres => Self::of_postgres(postgres::Link::new()),
        }
    }

    /// Another connection to a database that `new` has made.
    pub fn connect(location: &str) -> Self {
        #[cfg(feature = "postgres")]
        if location.starts_with("postgres://") {
            return Self::of_postgres(postgres::Link::connect(location.into()));
        }
        let connection = Connection::open(location).unwrap();
        connection.busy_timeout(Duration::from_secs(60)).unwrap();
        connection.execute_batch("PRAGMA synchronous = OFF; PRAGMA foreign_keys = OFF").unwrap();
        Self { location: location.into(), link: Link::Sqlite(connection), _folder: None }
    }

    #[cfg(feature = "postgres")]
    fn of_postgres(link: postgres::Link) -> Self {
        Self { location: link.url.clone(), link: Link::Postgres(Box::new(link)), _folder: None }
    }

    pub fn is_sqlite(&self) -> bool {
        matches!(self.link, Link::Sqlite(..))
    }

    /// The actor of a change that names none.
    pub fn role(&self) -> Option<&'static str> {
        (!self.is_sqlite()).then_some("app")
    }

    /// Runs a statement with a `?` for each value, and returns how many rows it changed.
    pub fn execute(&self, statement: &str, values: &[Value]) -> Result<usize, String> {
        match &self.link {
            Link::Sqlite(connection) => connection
                .prepare_cached(statement)
                .and_then(|mut statement| statement.execute(params_from_iter(values)))
                .map_err(|error| error.to_string()),
            #[cfg(feature = "postgres")]
            Link::Postgres(link) => link.run(statement, values).map(|(changed, _)| changed),
        }
    }

    /// Each cell as text.
    pub fn rows(&self, query: &str, values: &[Value]) -> Vec<Vec<Option<String>>> {
        match &self.link {
            Link::Sqlite(connection) => {
                let mut query = connection.prepare_cached(query).unwrap();
                let width = query.column_count();
                let rows = query.query_map(params_from_iter(values), |row| {
                    (0..width).map(|column| row.get(column).map(|cell| text(&cell))).collect()
                });
                rows.unwrap().map(Result::unwrap).collect()
            }
            #[cfg(feature = "postgres")]
            Link::Postgres(link) => link.run(query, values).unwrap().1,
        }
    }

    /// Something that changes whenever a scheduler commits a change.
    pub fn version(&self) -> Vec<Vec<Option<String>>> {
        let query = match self.is_sqlite() {
            true => "PRAGMA data_version",
            false => {
                "SELECT ctid, xmin FROM quartzite_triggers
                 UNION ALL SELECT ctid, xmin FROM quartzite_pending_runs
                 UNION ALL SELECT ctid, xmin FROM quartzite_running_runs
                 UNION ALL SELECT ctid, xmin FROM quartzite_run_counts"
            }
        };
        self.rows(query, &[])
    }
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::Integer(number) => Some(number.to_string()),
        Value::Text(text) => Some(text.clone()),
        other => unreachable!("{other:?}"),
    }
}

#[cfg(feature = "postgres")]
mod postgres {
    use std::cell::RefCell;

    use quartzite::postgres::{Client, NoTls, SimpleQueryMessage};

    use super::{Value, text};
    use crate::server::SHARED;

    type Rows = Vec<Vec<Option<String>>>;

    pub struct Link {
        pub url: String,
        client: RefCell<Client>,
        owns_database: bool,
    }

    impl Link {
        /// With a database of its own on the shared server.
        pub fn new() -> Self {
            let mut link = Self::connect(SHARED.new_database());
            link.owns_database = true;
            link
        }

        pub fn connect(url: String) -> Self {
            let mut client = Client::connect(&url, NoTls).unwrap();
            client.batch_execute("SET synchronous_commit = off").unwrap();
            Self { url, client: client.into(), owns_database: false }
        }

        /// How many rows the last statement changed, and the rows of them all.
        pub fn run(&self, statements: &str, values: &[Value]) -> Result<(usize, Rows), String> {
            let literal = |value| text(value).map_or("NULL".into(), |text| format!("'{text}'"));
            let mut literals = values.iter().map(literal);
            let fill = |part| format!("{part}{}", literals.next().unwrap_or_default());
            let statements: String = statements.splitn(values.len() + 1, '?').map(fill).collect();
            let messages = self.client.borrow_mut().simple_query(&statements);
            let (mut changed, mut rows) = (0, Vec::new());
            for message in messages.map_err(|error| format!("{error:?}"))? {
                match message {
                    SimpleQueryMessage::CommandComplete(count) => changed = count as usize,
                    SimpleQueryMessage::Row(row) => {
                        rows.push((0..row.len()).map(|i| row.get(i).map(String::from)).collect());
                    }
                    _ => {}
                }
            }
            Ok((changed, rows))
        }
    }

    impl Drop for Link {
        /// A long run would otherwise fill the disk.
        fn drop(&mut self) {
            if !self.owns_database {
                return;
            }
            let (server, name) = self.url.rsplit_once('/').unwrap();
            let mut client = Client::connect(&format!("{server}/postgres"), NoTls).unwrap();
            client.batch_execute(&format!("DROP DATABASE {name} WITH (FORCE)")).unwrap();
        }
    }
}
