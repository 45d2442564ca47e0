//! Plain SQL on a benchmark's store, on either database.

use std::time::{Duration, Instant};

use quartzite::rusqlite::Connection;

use crate::rig::{Outcome, Rig, ms_since};

pub enum Operator {
    Sqlite(Connection),
    #[cfg(feature = "postgres")]
    Postgres(Box<quartzite::postgres::Client>),
}

/// Begins a statement that can read the numbers from 1 to `n` as `i` from `numbers`.
pub fn numbers(n: usize) -> String {
    format!(
        "WITH RECURSIVE numbers(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM numbers WHERE i < {n})"
    )
}

impl Operator {
    pub fn new(rig: &Rig) -> Outcome<Self> {
        #[cfg(feature = "postgres")]
        if std::env::var_os(crate::rig::URL).is_some() {
            let client =
                quartzite::postgres::Client::connect(&rig.location, quartzite::postgres::NoTls)?;
            return Ok(Self::Postgres(Box::new(client)));
        }
        let connection = Connection::open(&rig.location)?;
        connection.busy_timeout(Duration::from_secs(60))?;
        Ok(Self::Sqlite(connection))
    }

    /// Runs statements, and returns how many milliseconds they took.
    pub fn run(&mut self, sql: &str) -> Outcome<f64> {
        let began = Instant::now();
        match self {
            Self::Sqlite(connection) => connection.execute_batch(sql)?,
            #[cfg(feature = "postgres")]
            Self::Postgres(client) => client.batch_execute(sql)?,
        }
        Ok(ms_since(began).round())
    }

    pub fn has_none(&mut self, from_where: &str) -> Outcome<bool> {
        let sql = format!("SELECT 1 FROM {from_where} LIMIT 1");
        Ok(match self {
            Self::Sqlite(connection) => !connection.prepare(&sql)?.exists([])?,
            #[cfg(feature = "postgres")]
            Self::Postgres(client) => client.query(&sql, &[])?.is_empty(),
        })
    }

    /// Whether every edit has reached all of its rows.
    pub fn has_no_follow_ups(&mut self) -> Outcome<bool> {
        self.has_none("quartzite_follow_ups")
    }

    /// Adds copies of the newest run, which is in `table`. To make a million by running them would
    /// take minutes.
    pub fn copy_newest_run(&mut self, table: &str, copies: usize) -> Outcome<()> {
        let all = format!("SELECT * FROM {table}");
        let (columns, id): (Vec<String>, _) = match self {
            Self::Sqlite(connection) => {
                let statement = connection.prepare(&all)?;
                let name = |index| statement.column_name(index).map(String::from);
                ((0..statement.column_count()).map(name).collect::<Result<_, _>>()?, "run_id + i")
            }
            #[cfg(feature = "postgres")]
            Self::Postgres(client) => (
                client.prepare(&all)?.columns().iter().map(|column| column.name().into()).collect(),
                "nextval('quartzite_run_ids')",
            ),
        };
        let kept: Vec<_> =
            columns.into_iter().filter(|name| name != "run_id" && name != "firing_id").collect();
        let (kept, numbers) = (kept.join(", "), numbers(copies));
        self.run(&format!(
            "{numbers}, copies AS MATERIALIZED (SELECT {id} AS id, {kept} FROM ({all} ORDER BY run_id DESC LIMIT 1) newest, numbers)
             INSERT INTO {table} (run_id, firing_id, {kept}) SELECT id, id, {kept} FROM copies"
        ))?;
        Ok(())
    }

    /// Does what autovacuum and the checkpointer would have done while a table grew at its usual pace.
    pub fn settle(&mut self) -> Outcome<()> {
        match self {
            Self::Sqlite(_) => self.run("PRAGMA wal_checkpoint(TRUNCATE)").map(drop),
            #[cfg(feature = "postgres")]
            Self::Postgres(_) => {
                ["triggers", "jobs", "pending_runs", "finished_runs"].iter().try_for_each(|table| {
                    self.run(&format!("VACUUM ANALYZE quartzite_{table}")).map(drop)
                })
            }
        }
    }
}
