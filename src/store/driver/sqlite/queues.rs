//! The statement on queues that a turn runs.

use super::connection::tx::SqliteTx;
use crate::Result;
use crate::store::driver::queues::{QueueLimits, QueueRow, queue_row, select_queues};

impl QueueLimits for SqliteTx<'_> {
    fn limits(&mut self, queues: &[&str]) -> Result<Vec<QueueRow>> {
        self.rows_of_each(
            select_queues!("0", "WHERE queue_name = ?"),
            queues.iter().map(|name| [name]),
            queue_row,
        )
    }
}
