//! How much a chore may do in one transaction, so that it cannot hold up firing.
//!
//! A chore works in steps. It asks [`Budget::next_step`] how many rows to read, and tells the budget
//! what they weighed. Whatever is left when the budget runs out waits for the next transaction.

use std::time::{Duration, Instant};

const TIME: Duration = Duration::from_millis(10);
const BYTES: usize = 8 << 20;
/// A row can hold a few megabytes and take a millisecond, and nobody knows before it has been read.
/// So steps begin small, and grow only while their rows are cheap.
const FIRST_STEP: usize = 8;
const LARGEST_STEP: usize = 32;
/// How many ids a step may pass over, or change by one statement, without reading their rows.
pub(crate) const IDS_PER_STEP: usize = 1000;
/// Such a step also ends once the rows that it has passed over hold this much.
pub(crate) const BYTES_PER_STEP: usize = BYTES / 4;
/// Or once it has taken this long, where their size is not known.
pub(crate) const TIME_PER_STEP: Duration = Duration::from_millis(5);

/// The time and bytes that the chores of one transaction may still spend.
#[derive(Debug)]
pub(crate) struct Budget {
    /// When the first step began.
    began: Option<Instant>,
    bytes: usize,
    rows: usize,
}

impl Budget {
    pub(crate) fn new() -> Self {
        Self { began: None, bytes: 0, rows: 0 }
    }

    /// How many rows the next step may read, or none if the budget is spent. The first is always allowed.
    pub(crate) fn next_step(&mut self) -> Option<usize> {
        let Some(began) = self.began else {
            self.began = Some(Instant::now());
            return Some(FIRST_STEP);
        };
        let spent = (began.elapsed().div_duration_f64(TIME)).max(self.bytes as f64 / BYTES as f64);
        let affordable = self.rows as f64 * (1.0 - spent) / spent;
        (spent < 1.0).then(|| (affordable as usize).clamp(1, LARGEST_STEP))
    }

    /// Whether it is spent. The time runs from the first step, or from this call.
    pub(crate) fn is_spent(&mut self) -> bool {
        self.began.get_or_insert_with(Instant::now).elapsed() >= TIME || self.bytes >= BYTES
    }

    /// Counts the rows of a step, each by the bytes that it holds.
    pub(crate) fn spend(&mut self, weights: impl IntoIterator<Item = usize>) {
        for bytes in weights {
            (self.rows, self.bytes) = (self.rows + 1, self.bytes.saturating_add(bytes));
        }
    }
}
