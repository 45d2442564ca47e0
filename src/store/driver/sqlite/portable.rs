//! Runs the statements that both databases share.

use std::time::{Duration, Instant};

use super::connection::failure::failure;
use super::connection::tx::SqliteTx;
use super::indexes::may_come_due;
use crate::Result;
use crate::rusqlite::{self, Statement};
use crate::store::driver::cells::Cells;
use crate::store::driver::portable::{Param, Portable, Selected};

/// SQLite takes `$1` for a name, and numbers the names in the order that it meets them.
fn bind(statement: &mut Statement<'_>, params: &[Param<'_>]) -> rusqlite::Result<()> {
    for index in 1..=statement.parameter_count() {
        let number = statement.parameter_name(index).and_then(|name| name[1..].parse().ok());
        match number.and_then(|number: usize| params.get(number - 1)) {
            Some(Param::Int(number)) => statement.raw_bind_parameter(index, number)?,
            Some(Param::Text(text)) => statement.raw_bind_parameter(index, text)?,
            None => return Err(rusqlite::Error::InvalidParameterCount(params.len(), index)),
        }
    }
    Ok(())
}

impl Portable for SqliteTx<'_> {
    const ROLE: &'static str = "NULL";
    const MAY_COME_DUE: &'static str = may_come_due!();
    const TRIGGERS_OF_JOB: &'static str =
        "job_group = $4 AND job_name = $5 AND trigger_id > $1 ORDER BY trigger_id";
    const TRIGGERS_OF_CALENDAR: &'static str =
        "calendar_name = $4 AND trigger_id > $1 ORDER BY trigger_id";

    fn select<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        mut read: impl FnMut(Cells<'_>) -> T,
    ) -> Result<Vec<T>> {
        let mut statement = self.prepare(sql)?;
        bind(&mut statement, params).map_err(failure)?;
        let rows = statement.raw_query().mapped(|row| Ok(read(Cells::new(row))));
        rows.collect::<rusqlite::Result<_>>().map_err(failure)
    }

    fn select_within<T>(
        &mut self,
        time: Duration,
        sql: &str,
        params: &[Param<'_>],
        mut read: impl FnMut(Cells<'_>) -> T,
    ) -> Result<Selected<T>> {
        let mut statement = self.prepare(sql)?;
        bind(&mut statement, params).map_err(failure)?;
        let (began, mut rows) = (Instant::now(), Vec::new());
        for row in statement.raw_query().mapped(|row| Ok(read(Cells::new(row)))) {
            rows.push(row.map_err(failure)?);
            if began.elapsed() >= time {
                return Ok(Selected { rows, is_cut_short: true });
            }
        }
        Ok(Selected { rows, is_cut_short: false })
    }

    fn change(&mut self, sql: &str, params: &[Param<'_>]) -> Result<usize> {
        let mut statement = self.prepare_write(sql)?;
        bind(&mut statement, params).and_then(|()| statement.raw_execute()).map_err(failure)
    }
}
