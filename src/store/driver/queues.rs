//! The rows of queues, and what their limits are checked against.

use std::ops::Range;

use super::cells::Cells;
use super::portable::{Portable, args};
use super::streams::{trigger_heads, triggers_of_head};
use crate::Result;
use crate::clock::instant;
use crate::model::{Queue, QueueInfo};

#[derive(Clone, Debug)]
pub(crate) struct QueueRow {
    pub queue: Queue,
    /// JSON of what `declare_queue` was last given.
    pub declared: Option<String>,
    /// Whether another transaction has it locked.
    pub is_locked: bool,
}

macro_rules! select_queues {
    ($is_locked:literal, $rest:literal) => {
        concat!(
            "SELECT queue_name, max_running, rate, declared, ",
            $is_locked,
            " FROM quartzite_queues q ",
            $rest
        )
    };
}
pub(super) use select_queues;

pub(super) fn queue_row(mut cells: Cells<'_>) -> QueueRow {
    let queue =
        Queue { name: cells.string(), max_running: cells.optional_number(), rate: cells.keyword() };
    QueueRow { queue, declared: cells.optional_string(), is_locked: cells.flag() }
}

/// The starts of a queue that has a rate are numbered, so that two rows tell how many a window holds.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RecentStarts {
    /// The number that the next start gets.
    pub next_number: i64,
    pub latest_time: Option<i64>,
    /// The number and time of the first start in the window.
    pub first: Option<(i64, i64)>,
}

/// How many runs of a queue one instance has going.
#[derive(Clone, Debug)]
pub(crate) struct RunningCount {
    pub queue: String,
    pub instance: String,
    pub runs: usize,
}

/// The statement on queues that a turn runs.
pub(crate) trait QueueLimits {
    /// The rows of those of these queues that have one. Each is locked until the commit, unless
    /// another transaction has it, which this does not wait for.
    fn limits(&mut self, queues: &[&str]) -> Result<Vec<QueueRow>>;
}

/// The other statements on queues.
pub(crate) trait Queues {
    /// Waits for its lock.
    fn queue(&mut self, name: &str) -> Result<Option<QueueRow>>;

    /// Every queue that has a row, a run or a trigger that may come due, in order.
    fn list_queues(&mut self, now: i64) -> Result<Vec<QueueInfo>>;

    /// Whether a queue has a row, or a job, a trigger or a pending run names it.
    fn names_queue(&mut self, name: &str) -> Result<bool>;

    fn put_queue(&mut self, queue: &Queue, declared: Option<&str>) -> Result<()>;

    fn delete_queue(&mut self, name: &str) -> Result<()>;

    fn running_counts(&mut self) -> Result<Vec<RunningCount>>;

    /// Looks at the starts after `after` and up to `until`.
    fn recent_starts(&mut self, queue: &str, after: i64, until: i64) -> Result<RecentStarts>;

    /// Notes some starts, and forgets those that are not after `after` and up to `until`.
    fn note_starts(
        &mut self,
        queue: &str,
        time: i64,
        numbers: Range<i64>,
        window: [i64; 2],
    ) -> Result<()>;
}

impl<T: Portable> Queues for T {
    fn queue(&mut self, name: &str) -> Result<Option<QueueRow>> {
        Ok(self
            .select(select_queues!("0", "WHERE queue_name = $1 /*LOCK*/"), args![name], queue_row)?
            .pop())
    }

    fn list_queues(&mut self, now: i64) -> Result<Vec<QueueInfo>> {
        let triggers = triggers_of_head(T::MAY_COME_DUE);
        let sql = format!(
            "{}
             SELECT name, max_running, rate, running, pending, due, oldest
             FROM (SELECT name, CAST(sum(running) AS BIGINT) AS running, CAST(sum(pending) AS BIGINT) AS pending,
                          CAST(sum(due) AS BIGINT) AS due, min(oldest) AS oldest
                   FROM (SELECT queue_name AS name, 0 AS running, 0 AS pending, 0 AS due, CAST(NULL AS BIGINT) AS oldest FROM quartzite_queues
                         UNION ALL SELECT queue, count(*), 0, 0, NULL FROM quartzite_running_runs GROUP BY queue
                         UNION ALL SELECT queue, 0, count(*), count(CASE WHEN due_time <= $1 THEN 1 END), min(CASE WHEN due_time <= $1 THEN due_time END)
                                   FROM quartzite_pending_runs GROUP BY wait_reason, handler, queue
                         UNION ALL SELECT head.run_queue, 0, 0, (SELECT count(*) {triggers} AND next_fire_time <= $1),
                                          CASE WHEN head.next_fire_time <= $1 THEN head.next_fire_time END
                                   FROM heads JOIN quartzite_triggers head ON head.trigger_id = id) parts
                   GROUP BY name) totals
             LEFT JOIN quartzite_queues ON queue_name = name ORDER BY name",
            trigger_heads(T::MAY_COME_DUE)
        );
        self.select(&sql, args![now], |mut cells| QueueInfo {
            queue: Queue {
                name: cells.string(),
                max_running: cells.optional_number(),
                rate: cells.keyword(),
            },
            running_runs: cells.number(),
            pending_runs: cells.number(),
            due: cells.number(),
            oldest_due_time: cells.optional_int().map(instant),
        })
    }

    fn names_queue(&mut self, name: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM quartzite_queues WHERE queue_name = $1 UNION ALL SELECT 1 FROM quartzite_jobs WHERE queue = $1
                   UNION ALL SELECT 1 FROM quartzite_triggers WHERE run_queue = $1 UNION ALL SELECT 1 FROM quartzite_pending_runs WHERE queue = $1 LIMIT 1";
        Ok(name == Queue::DEFAULT || self.select_int(sql, args![name])?.is_some())
    }

    fn put_queue(&mut self, queue: &Queue, declared: Option<&str>) -> Result<()> {
        self.announce();
        let rate = queue.rate.map(|rate| rate.to_string());
        self.submit(
            "INSERT INTO quartzite_queues (queue_name, max_running, rate, declared) VALUES ($1, $2, $3, $4)
             ON CONFLICT (queue_name) DO UPDATE SET max_running = $2, rate = $3, declared = $4, revision = quartzite_queues.revision + 1",
            args![queue.name.as_str(), queue.max_running.map(i64::from), rate.as_deref(), declared],
        )
    }

    fn delete_queue(&mut self, name: &str) -> Result<()> {
        self.announce();
        self.submit("DELETE FROM quartzite_queues WHERE queue_name = $1", args![name])?;
        self.submit("DELETE FROM quartzite_queue_starts WHERE queue_name = $1", args![name])
    }

    fn running_counts(&mut self) -> Result<Vec<RunningCount>> {
        let sql =
            "SELECT queue, instance, count(*) FROM quartzite_running_runs GROUP BY queue, instance";
        self.select(sql, &[], |mut cells| RunningCount {
            queue: cells.string(),
            instance: cells.string(),
            runs: cells.number(),
        })
    }

    fn recent_starts(&mut self, queue: &str, after: i64, until: i64) -> Result<RecentStarts> {
        let sql = "SELECT latest.next_number, latest.start_time, earliest.first_number, earliest.start_time
                   FROM (SELECT next_number, start_time FROM quartzite_queue_starts WHERE queue_name = $1 AND start_time <= $3
                         ORDER BY start_time DESC LIMIT 1) latest
                   LEFT JOIN (SELECT first_number, start_time FROM quartzite_queue_starts
                              WHERE queue_name = $1 AND start_time > $2 AND start_time <= $3 ORDER BY start_time LIMIT 1) earliest ON 1 = 1";
        let read = |mut cells: Cells<'_>| RecentStarts {
            next_number: cells.int(),
            latest_time: cells.optional_int(),
            first: cells.optional_int().zip(cells.optional_int()),
        };
        Ok(self.select(sql, args![queue, after, until], read)?.pop().unwrap_or_default())
    }

    fn note_starts(
        &mut self,
        queue: &str,
        time: i64,
        numbers: Range<i64>,
        [after, until]: [i64; 2],
    ) -> Result<()> {
        self.submit(
            "DELETE FROM quartzite_queue_starts WHERE queue_name = $1 AND start_time <= $2",
            args![queue, after],
        )?;
        self.submit(
            "DELETE FROM quartzite_queue_starts WHERE queue_name = $1 AND start_time > $2",
            args![queue, until],
        )?;
        self.submit(
            "INSERT INTO quartzite_queue_starts (queue_name, start_time, first_number, next_number) VALUES ($1, $2, $3, $4)
             ON CONFLICT (queue_name, start_time) DO UPDATE SET next_number = $4",
            args![queue, time, numbers.start, numbers.end],
        )
    }
}
