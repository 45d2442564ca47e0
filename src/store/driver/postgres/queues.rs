//! The statement on queues that a turn runs.

use super::connection::tx::PgTx;
use crate::Result;
use crate::store::driver::queues::{QueueLimits, QueueRow, queue_row, select_queues};

impl QueueLimits for PgTx<'_> {
    fn limits(&mut self, queues: &[&str]) -> Result<Vec<QueueRow>> {
        if !self.any_queue {
            return Ok(Vec::new());
        }
        // A row that has changed since the statement began must be read again, and so counts as locked.
        let sql = select_queues!(
            "(SELECT revision FROM quartzite_queues WHERE queue_name = q.queue_name /*SKIP LOCKED*/) IS DISTINCT FROM revision",
            "WHERE queue_name = ANY ($1)"
        );
        self.rows_for(queues, sql, &[&queues], queue_row)
    }
}
