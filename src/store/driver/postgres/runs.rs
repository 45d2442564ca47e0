//! What the statements on pending, running and finished runs share.

use super::connection::link::Params;
use super::connection::tx::{PgTx, arrays};
use crate::Result;
use crate::store::driver::runs::RunRow;

/// The arrays that `insert_runs` gives as the first parameters: `identity!`'s columns.
macro_rules! identity_arrays {
    () => {
        "$1::BIGINT[], $2::BIGINT[], $3::TEXT[], $4::TEXT[], $5::BIGINT[], $6::TEXT[], $7::TEXT[], $8::BIGINT[],
         $9::BIGINT[], $10::BIGINT[], $11::BIGINT[], $12::BIGINT[], $13::BIGINT[], $14::TEXT[]"
    };
}

/// Those that `insert_unfinished` gives: `unfinished!`'s columns.
macro_rules! unfinished_arrays {
    () => {
        concat!(
            $crate::store::driver::postgres::runs::identity_arrays!(),
            ", $15::TEXT[], $16::BIGINT[], $17::BIGINT[], $18::TEXT[], $19::TEXT[], $20::BIGINT[], $21::BIGINT[], $22::BIGINT[], $23::BIGINT[]"
        )
    };
}

pub(super) use {identity_arrays, unfinished_arrays};

/// Runs a statement whose parameters are `identity_arrays!` and then `rest`.
pub(super) fn insert_runs(
    tx: &mut PgTx<'_>,
    sql: &str,
    runs: &[&RunRow],
    rest: Params<'_>,
) -> Result<()> {
    let identity: Params<'_> = arrays!(runs, |run| [
        run.id,
        run.firing,
        run.job.group(),
        run.job.name(),
        run.trigger.as_ref().map(|trigger| trigger.id),
        run.trigger.as_ref().map(|trigger| trigger.key.group()),
        run.trigger.as_ref().map(|trigger| trigger.key.name()),
        run.ordinal,
        i64::from(run.shard),
        i64::from(run.shards),
        i64::from(run.attempt),
        run.scheduled,
        run.due,
        &*run.queue,
    ]);
    tx.send_for(runs, sql, &[identity, rest].concat())
}

/// Likewise, with the further columns of an unfinished run before `rest`.
pub(super) fn insert_unfinished(
    tx: &mut PgTx<'_>,
    sql: &str,
    runs: &[&RunRow],
    rest: Params<'_>,
) -> Result<()> {
    let further: Params<'_> = arrays!(runs, |run| [
        run.origin.as_str(),
        i64::from(run.retries),
        i64::from(run.recoveries),
        &run.data,
        &run.cause,
        run.root_trigger,
        i64::from(run.priority),
        i64::from(run.has_own_queue),
        i64::from(run.has_own_priority)
    ]);
    insert_runs(tx, sql, runs, &[further, rest].concat())
}
