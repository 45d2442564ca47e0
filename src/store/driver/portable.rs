//! Runs statements that read the same on both databases, so that they are written once.
//!
//! Such a statement numbers its parameters `$1`, `$2` and so on, and must use them all. On PostgreSQL,
//! `/*LOCK*/` and `/*SKIP LOCKED*/` lock the rows that it reads. The statements of a turn's hot path
//! are not written in this way, since each database batches them differently.

use std::time::Duration;

use super::cells::Cells;
use crate::Result;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Param<'a> {
    Int(Option<i64>),
    Text(Option<&'a str>),
}

impl From<i64> for Param<'_> {
    fn from(number: i64) -> Self {
        Self::Int(Some(number))
    }
}

impl From<Option<i64>> for Param<'_> {
    fn from(number: Option<i64>) -> Self {
        Self::Int(number)
    }
}

impl From<usize> for Param<'_> {
    fn from(count: usize) -> Self {
        Self::Int(Some(count.try_into().unwrap_or(i64::MAX)))
    }
}

impl From<bool> for Param<'_> {
    fn from(flag: bool) -> Self {
        Self::Int(Some(flag.into()))
    }
}

impl<'a> From<&'a str> for Param<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(Some(text))
    }
}

impl<'a> From<Option<&'a str>> for Param<'a> {
    fn from(text: Option<&'a str>) -> Self {
        Self::Text(text)
    }
}

/// The parameters of a statement.
macro_rules! args {
    ($($value:expr),* $(,)?) => {
        &[$($crate::store::driver::portable::Param::from($value)),*]
    };
}
pub(super) use args;

pub(crate) struct Selected<T> {
    pub rows: Vec<T>,
    pub is_cut_short: bool,
}

pub(crate) trait Portable {
    /// An expression for the database's own name for whoever is connected.
    const ROLE: &str;
    /// The condition of the index of due triggers, as the database must have it spelt.
    const MAY_COME_DUE: &str;
    /// The condition and order that read, through an index, the triggers of the job `$4`.`$5` whose
    /// ids are above `$1`.
    const TRIGGERS_OF_JOB: &str;
    /// Likewise for the triggers that use the calendar `$4`.
    const TRIGGERS_OF_CALENDAR: &str;

    fn select<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        read: impl FnMut(Cells<'_>) -> T,
    ) -> Result<Vec<T>>;

    /// Like `select`, but may stop after any row once `time` has passed, and then says so. SQLite
    /// reads through a row's data to reach its later cells, so even a few small cells can be slow.
    fn select_within<T>(
        &mut self,
        _time: Duration,
        sql: &str,
        params: &[Param<'_>],
        read: impl FnMut(Cells<'_>) -> T,
    ) -> Result<Selected<T>> {
        Ok(Selected { rows: self.select(sql, params, read)?, is_cut_short: false })
    }

    /// Runs a statement that writes, and returns how many rows it changed.
    fn change(&mut self, sql: &str, params: &[Param<'_>]) -> Result<usize>;

    /// Like `change`, but need not wait for the answer.
    fn submit(&mut self, sql: &str, params: &[Param<'_>]) -> Result<()> {
        self.change(sql, params).map(drop)
    }

    /// Has other instances told of the commit, where they would not soon find it by themselves.
    fn announce(&mut self) {}

    /// The first cell of the first row, unless there is none or it is `NULL`.
    fn select_int(&mut self, sql: &str, params: &[Param<'_>]) -> Result<Option<i64>> {
        Ok(self.select(sql, params, |mut cells| cells.optional_int())?.into_iter().next().flatten())
    }
}
