//! An open transaction, and the few ways in which its statements are run.

use std::cell::Cell;

use super::failure::failure;
use super::liveness::Liveness;
use crate::rusqlite::types::ValueRef;
use crate::rusqlite::{self, CachedStatement, Connection, Params, Statement};
use crate::store::driver::cells;
use crate::store::driver::cells::{Cells, Source};
use crate::store::driver::database::{Access, Tx};
use crate::{Error, Result};

pub(crate) struct SqliteTx<'a> {
    connection: &'a Connection,
    pub liveness: &'a Liveness,
    access: Access,
    tried_to_write: Cell<bool>,
    /// The highest run id so far, once it has been read.
    pub last_run_id: Option<i64>,
    /// Whether any run may be pending, once that has been read. Most turns have none.
    pub any_pending: Option<bool>,
}

impl<'a> SqliteTx<'a> {
    pub(crate) fn new(connection: &'a Connection, liveness: &'a Liveness, access: Access) -> Self {
        Self {
            connection,
            liveness,
            access,
            tried_to_write: Cell::new(false),
            last_run_id: None,
            any_pending: None,
        }
    }

    pub(crate) fn has_tried_to_write(&self) -> bool {
        self.tried_to_write.get()
    }

    pub(crate) fn prepare(&self, sql: &str) -> Result<CachedStatement<'a>> {
        #[cfg(test)]
        super::injected::strike()?;
        self.connection.prepare_cached(sql).map_err(failure)
    }

    pub(crate) fn prepare_write(&self, sql: &str) -> Result<CachedStatement<'a>> {
        self.tried_to_write.set(true);
        if self.access != Access::Write {
            return Err(Error::Database("a read-only transaction tried to write".into()));
        }
        self.prepare(sql)
    }

    /// Returns how many rows the statement changed.
    pub(crate) fn write(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.prepare_write(sql)?.execute(params).map_err(failure)
    }

    /// Runs a statement once for each item.
    pub(crate) fn write_each<T>(
        &self,
        sql: &str,
        items: impl IntoIterator<Item = T>,
        mut execute: impl FnMut(&mut Statement<'_>, T) -> rusqlite::Result<usize>,
    ) -> Result<()> {
        let mut items = items.into_iter().peekable();
        if items.peek().is_none() {
            return Ok(());
        }
        let mut statement = self.prepare_write(sql)?;
        items.try_for_each(|item| execute(&mut statement, item).map(drop)).map_err(failure)
    }

    /// Runs a statement with `BETWEEN ?1 AND ?2` so that it covers exactly these ids.
    pub(crate) fn write_spans(&self, sql: &str, ids: &[i64]) -> Result<()> {
        self.write_each(sql, spans(ids), |statement, span| statement.execute(span))
    }

    pub(crate) fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        mut read: impl FnMut(Cells<'_>) -> T,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        visit(&mut *self.prepare(sql)?, params, |cells| found.push(read(cells)))?;
        Ok(found)
    }

    /// Runs a query once for each set of parameters, and joins the results.
    pub(crate) fn rows_of_each<T>(
        &self,
        sql: &str,
        each: impl IntoIterator<Item = impl Params>,
        mut read: impl FnMut(Cells<'_>) -> T,
    ) -> Result<Vec<T>> {
        let (mut found, mut each) = (Vec::new(), each.into_iter().peekable());
        if each.peek().is_some() {
            let mut statement = self.prepare(sql)?;
            each.try_for_each(|params| {
                visit(&mut statement, params, |cells| found.push(read(cells)))
            })?;
        }
        Ok(found)
    }

    /// The first cell of the first row, unless there is none or it is `NULL`.
    pub(crate) fn int(&self, sql: &str, params: impl Params) -> Result<Option<i64>> {
        Ok(self.rows(sql, params, |mut cells| cells.optional_int())?.into_iter().next().flatten())
    }

    /// How many rows the last statement changed, before any failure.
    pub(crate) fn changes(&self) -> usize {
        self.connection.changes() as usize
    }

    pub(crate) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        self.prepare(sql)?.exists(params).map_err(failure)
    }
}

pub(crate) fn visit(
    statement: &mut Statement<'_>,
    params: impl Params,
    mut each: impl FnMut(Cells<'_>),
) -> Result<()> {
    let mut rows = statement.query(params).map_err(failure)?;
    while let Some(row) = rows.next().map_err(failure)? {
        each(Cells::new(row));
    }
    Ok(())
}

/// Binds values of `row` to the parameters after the first `skip`. A statement keeps its bindings,
/// so those that are the same in `last`, the row that was bound before, are left as they are.
macro_rules! bind_changed {
    ($statement:ident, $skip:expr, $last:ident, |$row:ident| [$($value:expr),+ $(,)?]) => {
        let mut index: usize = $skip;
        $(
            index += 1;
            if $last.map(|$row| $value) != Some($value) {
                $statement.raw_bind_parameter(index, $value)?;
            }
        )+
    };
}
pub(crate) use bind_changed;

/// The first and last of each stretch of consecutive ids. Rows that were written together have such
/// ids, and one statement over a range costs far less than one for each row.
pub(crate) fn spans(ids: &[i64]) -> impl Iterator<Item = [i64; 2]> {
    ids.chunk_by(|&a, &b| follows(a, b)).map(|span| [span[0], span[span.len() - 1]])
}

pub(crate) fn follows(a: i64, b: i64) -> bool {
    a.checked_add(1) == Some(b)
}

impl Tx for SqliteTx<'_> {
    fn clock(&mut self) -> Result<Option<i64>> {
        Ok(None)
    }

    fn has_written(&self) -> bool {
        self.has_tried_to_write()
    }
}

impl Source for rusqlite::Row<'_> {
    #[inline]
    fn cell(&self, index: usize) -> cells::Cell<'_> {
        match self.get_ref(index) {
            Ok(ValueRef::Integer(number)) => cells::Cell::Integer(number),
            Ok(ValueRef::Text(bytes) | ValueRef::Blob(bytes)) => cells::Cell::Text(bytes),
            Ok(ValueRef::Real(number)) => cells::Cell::Real(number),
            Ok(ValueRef::Null) | Err(_) => cells::Cell::Null,
        }
    }

    fn column(&self, index: usize) -> &str {
        self.as_ref().column_name(index).unwrap_or("a cell")
    }
}
