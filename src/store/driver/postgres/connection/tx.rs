//! An open transaction, and the few ways in which its statements are run.

use std::borrow::Cow;

use postgres::Row;
use postgres::types::{FromSql, Type};

use super::lease::Leases;
use super::link::{Link, Params};
use super::schema::MIGRATIONS;
use crate::store::driver::cells::{Cell, Cells, Source};
use crate::store::driver::database::{Access, Tx};
use crate::store::driver::format::require_format;
use crate::{Error, Result};

/// Other instances are told of work that is due within this time. The slow poll finds the rest.
const SOON_MS: i64 = 2000;

pub(crate) struct PgTx<'a> {
    pub link: &'a mut dyn Link,
    access: Access,
    pub leases: &'a Leases,
    /// Whether it is an application's, and so may stay open for a long time.
    pub is_lent: bool,
    pub tried_to_write: bool,
    /// Whether other instances should hear of the commit. `NOTIFY` makes commits queue behind one
    /// another, so an ordinary turn sends none.
    pub notifies: bool,
    /// False if no run was pending when it began, and it has queued none. A search for work may rest
    /// on this, since missing a newer run does no harm.
    pub any_pending: bool,
    /// False if there was no standing pause when it began, and it has entered none.
    pub any_pause: bool,
    /// False if no queue had a row when it began.
    pub any_queue: bool,
    now: i64,
}

impl<'a> PgTx<'a> {
    pub(crate) fn new(link: &'a mut dyn Link, access: Access, leases: &'a Leases) -> Self {
        Self {
            link,
            access,
            leases,
            is_lent: false,
            tried_to_write: false,
            notifies: false,
            any_pending: true,
            any_pause: true,
            any_queue: true,
            now: 0,
        }
    }

    pub(crate) fn may_write(&self) -> bool {
        self.access == Access::Write
    }

    /// Notifies if there is work at any of these times soon.
    pub(crate) fn notify_if_soon(&mut self, mut times: impl Iterator<Item = i64>) {
        self.notifies |= times.any(|time| time <= self.now + SOON_MS);
    }

    /// In the statement, `/*LOCK*/` and `/*SKIP LOCKED*/` lock rows if this transaction may write.
    pub(crate) fn rows<T>(
        &mut self,
        sql: &str,
        params: Params<'_>,
        mut read: impl FnMut(Cells<'_>) -> T,
    ) -> Result<Vec<T>> {
        let rows = self.link.query(&self.with_locks(sql), params)?;
        Ok(rows.iter().map(|row| read(Cells::new(row))).collect())
    }

    pub(crate) fn with_locks<'s>(&self, sql: &'s str) -> Cow<'s, str> {
        if !(self.may_write() && sql.contains("/*")) {
            return sql.into();
        }
        sql.replace("/*LOCK*/", "FOR UPDATE")
            .replace("/*SKIP LOCKED*/", "FOR UPDATE SKIP LOCKED")
            .into()
    }

    /// Like `rows`, for a statement about a batch, which is not sent if the batch is empty.
    pub(crate) fn rows_for<B, T>(
        &mut self,
        batch: &[B],
        sql: &str,
        params: Params<'_>,
        read: impl FnMut(Cells<'_>) -> T,
    ) -> Result<Vec<T>> {
        if batch.is_empty() { Ok(Vec::new()) } else { self.rows(sql, params, read) }
    }

    /// The first cell of the first row, unless there is none or it is `NULL`.
    pub(crate) fn int(&mut self, sql: &str, params: Params<'_>) -> Result<Option<i64>> {
        Ok(self.rows(sql, params, |mut cells| cells.optional_int())?.into_iter().next().flatten())
    }

    pub(crate) fn begin_write(&mut self) -> Result<()> {
        self.tried_to_write = true;
        if self.may_write() {
            Ok(())
        } else {
            Err(Error::Database("a read-only transaction tried to write".into()))
        }
    }

    /// Runs a statement that writes, and returns the number that it gives, if any.
    pub(crate) fn write(&mut self, sql: &str, params: Params<'_>) -> Result<usize> {
        self.begin_write()?;
        Ok(self.int(sql, params)?.unwrap_or(0) as usize)
    }

    /// Runs a statement that writes, without waiting for it.
    pub(crate) fn send(&mut self, sql: &str, params: Params<'_>) -> Result<()> {
        self.begin_write()?;
        self.link.send(&self.with_locks(sql), params)
    }

    /// Like `send`, for a statement about a batch, which is not sent if the batch is empty.
    pub(crate) fn send_for<B>(&mut self, batch: &[B], sql: &str, params: Params<'_>) -> Result<()> {
        if batch.is_empty() { Ok(()) } else { self.send(sql, params) }
    }
}

/// Parameters for `unnest`: for each expression, an array of its value for every item.
macro_rules! arrays {
    ($items:expr, |$item:pat_param| [$($value:expr),+ $(,)?] $(, $scalar:expr)*) => {
        &[$(&$items.iter().map(|$item| $value).collect::<Vec<_>>(),)+ $(&$scalar,)*]
    };
}
pub(crate) use arrays;

pub(crate) fn first_text(
    link: &mut dyn Link,
    sql: &str,
    params: Params<'_>,
) -> Result<Option<String>> {
    Ok(link.query(sql, params)?.first().map(|row| Cells::new(row).string()))
}

impl Tx for PgTx<'_> {
    /// It also reads the format, which keeps a migration waiting until this transaction has ended.
    fn clock(&mut self) -> Result<Option<i64>> {
        let sql = "SELECT (SELECT value FROM quartzite_meta WHERE name = 'format'),
                          (extract(epoch FROM clock_timestamp()) * 1000000)::BIGINT, (SELECT max(run_id) FROM quartzite_pending_runs),
                          (SELECT max(pause_id) FROM quartzite_pauses), (SELECT max(queue_name) FROM quartzite_queues)";
        let read = |mut cells: Cells<'_>| {
            (cells.optional_string(), cells.int(), [(); 3].map(|()| cells.take() != Cell::Null))
        };
        let (format, micros, any) = self.rows(sql, &[], read)?.pop().unwrap_or_default();
        require_format(format.as_deref(), MIGRATIONS.len())?;
        (self.now, [self.any_pending, self.any_pause, self.any_queue]) = (micros / 1000, any);
        Ok(Some(micros))
    }

    fn has_written(&self) -> bool {
        self.tried_to_write
    }
}

impl<'a> FromSql<'a> for Cell<'a> {
    fn from_sql(
        kind: &Type,
        raw: &'a [u8],
    ) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(match *kind {
            Type::INT8 => Self::Integer(i64::from_sql(kind, raw)?),
            Type::INT4 => Self::Integer(i32::from_sql(kind, raw)?.into()),
            Type::BOOL => Self::Integer(bool::from_sql(kind, raw)?.into()),
            _ => Self::Text(raw),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

impl Source for Row {
    fn cell(&self, index: usize) -> Cell<'_> {
        self.try_get(index).unwrap_or(Cell::Null)
    }

    fn column(&self, index: usize) -> &str {
        self.columns().get(index).map_or("a cell", |column| column.name())
    }
}
