//! Statements on sharded firings and saved states.

use super::connection::tx::{PgTx, arrays};
use crate::Result;
use crate::store::driver::firings::{FiringRow, Firings, StateKey, firing_row};

impl Firings for PgTx<'_> {
    fn firings(&mut self, ids: &[i64]) -> Result<Vec<FiringRow>> {
        let sql = "SELECT firing_id, shards_left, verdict FROM quartzite_firings WHERE firing_id = ANY ($1) ORDER BY firing_id /*LOCK*/";
        self.rows_for(ids, sql, &[&ids], firing_row)
    }

    fn put_firings(&mut self, rows: &[FiringRow]) -> Result<()> {
        let sql = "WITH new (id, shards_left, verdict) AS (SELECT * FROM unnest($1::BIGINT[], $2::BIGINT[], $3::TEXT[])),
                        ended AS (DELETE FROM quartzite_firings USING new WHERE firing_id = id AND new.shards_left = 0)
                   INSERT INTO quartzite_firings (firing_id, shards_left, verdict) SELECT * FROM new WHERE shards_left > 0
                   ON CONFLICT (firing_id) DO UPDATE SET shards_left = excluded.shards_left, verdict = excluded.verdict";
        self.send_for(
            rows,
            sql,
            arrays!(rows, |row| [row.id, i64::from(row.shards_left), &row.verdict]),
        )
    }

    fn saved_states(&mut self, keys: &[StateKey]) -> Result<Vec<Option<String>>> {
        let sql = "SELECT (SELECT state FROM quartzite_saved_states WHERE owner_id = id AND shard = number)
                   FROM unnest($1::BIGINT[], $2::BIGINT[]) AS wanted (id, number)";
        self.rows_for(
            keys,
            sql,
            arrays!(keys, |key| [key.owner.cell(), i64::from(key.shard)]),
            |mut cells| cells.optional_string(),
        )
    }

    /// Runs that overlap may save under one key, and the last of them wins.
    fn put_saved_states(&mut self, states: &[(StateKey, &str)]) -> Result<()> {
        let sql = "INSERT INTO quartzite_saved_states (owner_id, shard, state)
                   SELECT DISTINCT ON (id, shard) id, shard, state
                   FROM unnest($1::BIGINT[], $2::BIGINT[], $3::TEXT[]) WITH ORDINALITY AS new (id, shard, state, place)
                   ORDER BY id, shard, place DESC
                   ON CONFLICT (owner_id, shard) DO UPDATE SET state = excluded.state";
        self.send_for(
            states,
            sql,
            arrays!(states, |one| [one.0.owner.cell(), i64::from(one.0.shard), one.1]),
        )
    }
}
