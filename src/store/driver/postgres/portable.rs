//! Runs the statements that both databases share.

use postgres::types::ToSql;

use super::connection::tx::PgTx;
use crate::Result;
use crate::store::driver::cells::Cells;
use crate::store::driver::portable::{Param, Portable};

fn typed<'p>(params: &'p [Param<'_>]) -> Vec<&'p (dyn ToSql + Sync)> {
    let one = |param: &'p Param<'_>| match param {
        Param::Int(number) => number as &(dyn ToSql + Sync),
        Param::Text(text) => text,
    };
    params.iter().map(one).collect()
}

impl Portable for PgTx<'_> {
    const ROLE: &'static str = "current_user::TEXT";
    const MAY_COME_DUE: &'static str =
        "next_fire_time IS NOT NULL AND trigger_state IN ('WAITING', 'ACQUIRED')";
    // These ask for an order that the primary key cannot give, or it might be read from end to end.
    const TRIGGERS_OF_JOB: &'static str =
        "(job_group, job_name, trigger_id) > ($4, $5, $1) AND (job_group, job_name) <= ($4, $5)
        ORDER BY job_group, job_name, trigger_id";
    const TRIGGERS_OF_CALENDAR: &'static str = "(calendar_name, trigger_id) > ($4, $1) AND calendar_name <= $4 ORDER BY calendar_name, trigger_id";

    fn select<T>(
        &mut self,
        sql: &str,
        params: &[Param<'_>],
        read: impl FnMut(Cells<'_>) -> T,
    ) -> Result<Vec<T>> {
        self.rows(sql, &typed(params), read)
    }

    fn change(&mut self, sql: &str, params: &[Param<'_>]) -> Result<usize> {
        self.write(
            &format!("WITH changed AS ({sql} RETURNING 1) SELECT count(*) FROM changed"),
            &typed(params),
        )
    }

    fn submit(&mut self, sql: &str, params: &[Param<'_>]) -> Result<()> {
        self.send(sql, &typed(params))
    }

    fn announce(&mut self) {
        self.notifies = true;
    }
}
