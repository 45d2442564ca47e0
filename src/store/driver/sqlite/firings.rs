//! Statements on sharded firings and saved states.

use super::connection::tx::SqliteTx;
use crate::Result;
use crate::store::driver::firings::{FiringRow, Firings, StateKey, firing_row};

impl Firings for SqliteTx<'_> {
    fn firings(&mut self, ids: &[i64]) -> Result<Vec<FiringRow>> {
        let sql =
            "SELECT firing_id, shards_left, verdict FROM quartzite_firings WHERE firing_id = ?";
        self.rows_of_each(sql, ids.iter().map(|id| [id]), firing_row)
    }

    fn put_firings(&mut self, rows: &[FiringRow]) -> Result<()> {
        let (over, going): (Vec<_>, Vec<_>) = rows.iter().partition(|row| row.shards_left == 0);
        self.write_each(
            "DELETE FROM quartzite_firings WHERE firing_id = ?",
            over,
            |delete, row| delete.execute([row.id]),
        )?;
        let sql = "INSERT OR REPLACE INTO quartzite_firings (firing_id, shards_left, verdict) VALUES (?, ?, ?)";
        self.write_each(sql, going, |put, row| put.execute((row.id, row.shards_left, &row.verdict)))
    }

    fn saved_states(&mut self, keys: &[StateKey]) -> Result<Vec<Option<String>>> {
        if keys.is_empty() || !self.exists("SELECT 1 FROM quartzite_saved_states", [])? {
            return Ok(vec![None; keys.len()]);
        }
        let sql =
            "SELECT (SELECT state FROM quartzite_saved_states WHERE owner_id = ? AND shard = ?)";
        self.rows_of_each(sql, keys.iter().map(|key| (key.owner.cell(), key.shard)), |mut cells| {
            cells.optional_string()
        })
    }

    fn put_saved_states(&mut self, states: &[(StateKey, &str)]) -> Result<()> {
        let sql = "INSERT INTO quartzite_saved_states (owner_id, shard, state) VALUES (?1, ?2, ?3) ON CONFLICT (owner_id, shard) DO UPDATE SET state = ?3";
        self.write_each(sql, states, |put, &(key, state)| {
            put.execute((key.owner.cell(), key.shard, state))
        })
    }
}
