//! The model of queues: which one a run is in, what its limits allow, and who holds each key.

use std::collections::BTreeMap;

use quartzite::Outcome;

use super::expect::{FiringModel, Model, Origin};
use super::perform::Reply;
use super::terms::{Limits, QUEUES, Request, millis};
use super::world::{RunRow, Visit};
use super::{Verdict, ensure};

/// Every rate is so many a second.
#[derive(Default)]
pub struct QueueModel {
    limits: Limits,
    /// The starts since the limits were set or the clock moved. They are sure to count.
    sure_starts: u32,
    /// The times of all that may count. After the clock has gone back, a start counts from the one before it.
    starts: Vec<i64>,
}

pub type Queues = [QueueModel; QUEUES];

impl Model {
    pub fn set_limits(&mut self, queue: usize, limits: Limits) {
        (self.queues[queue].limits, self.queues[queue].sure_starts) = (limits, 0);
    }

    pub fn begin_rate_windows(&mut self) {
        self.queues.iter_mut().for_each(|queue| queue.sure_starts = 0);
    }

    pub fn queue_of_job(&self, job: usize) -> usize {
        self.jobs.get(&job).map_or(0, |job| job.spec.queue)
    }

    /// Until it starts, a run with no queue of its own follows its job.
    pub fn queue_of_run(&self, run: &RunRow) -> usize {
        let own = self.firings[&run.firing].request.and_then(|request| request.queue);
        own.unwrap_or(self.queue_of_job(run.job))
    }

    fn runs(&self) -> impl Iterator<Item = &RunRow> {
        self.firings.values().flat_map(|firing| firing.runs.values())
    }

    pub fn may_be_at_limit(&self, queue: usize) -> bool {
        let QueueModel { limits, starts, .. } = &self.queues[queue];
        let going =
            self.runs().filter(|run| run.outcome == Outcome::Running && run.queue == queue).count();
        let recent = starts.iter().filter(|&&time| time >= self.now).count();
        limits.max_running.is_some_and(|most| going >= most as usize)
            || limits.rate.is_some_and(|most| recent >= most as usize)
    }

    /// Whether a limit holds a due run that this may not overlap, and so takes turns with.
    pub fn is_behind_a_limit(&self, visit: &Visit) -> bool {
        self.runs().any(|run| {
            let other = Visit { firing: run.firing, job: run.job, trigger: run.trigger };
            run.outcome == Outcome::Pending
                && run.due <= millis(self.now)
                && self.may_not_overlap(visit, &other)
                && self.may_be_at_limit(self.queue_of_run(run))
        })
    }

    /// For a run whose handler has begun beside these others.
    pub fn check_limits(
        &mut self,
        id: i64,
        others: &BTreeMap<i64, Visit>,
        rows: &[RunRow],
    ) -> Verdict {
        let run = rows.iter().find(|run| run.id == id).unwrap();
        ensure!(run.queue == self.queue_of_run(run), "a run started in a wrong queue: {run:?}");
        let beside = rows
            .iter()
            .filter(|one| one.queue == run.queue && others.contains_key(&one.id))
            .count();
        let QueueModel { limits, sure_starts, starts } = &mut self.queues[run.queue];
        ensure!(
            limits.max_running.is_none_or(|most| beside < most as usize),
            "max_running is exceeded: {run:?}"
        );
        ensure!(limits.rate.is_none_or(|most| *sure_starts < most), "a rate is exceeded: {run:?}");
        *sure_starts += 1;
        starts.push(starts.last().map_or(self.now, |&last| last.max(self.now)));
        Ok(())
    }

    /// The firings that hold a request's key.
    fn holders(&self, request: Request) -> Vec<i64> {
        let holds = |firing: &FiringModel| {
            firing.request.is_some_and(|its| (its.job, its.key) == (request.job, request.key))
                && firing.runs.values().all(|run| run.outcome == Outcome::Pending)
        };
        let holders =
            self.firings.iter().filter(|(_, firing)| request.key.is_some() && holds(firing));
        holders.map(|(&id, _)| id).collect()
    }

    /// False if it is refused.
    pub fn enqueue(&mut self, request: Request, reply: &Reply) -> Result<bool, String> {
        if let Some(id) = reply.firing() {
            let request = Request { due: self.now + request.due, ..request };
            if self.holders(request).contains(&id) {
                if request.replaces {
                    self.firings.get_mut(&id).unwrap().request = Some(request);
                }
                self.met.insert(if request.replaces {
                    "an enqueue replaced a run"
                } else {
                    "an enqueue kept a run"
                });
            } else {
                ensure!(id > self.last_run, "an enqueue is lost: it was given firing {id}");
                let firing = FiringModel::new(Origin::Enqueue, request.job, None);
                self.firings.insert(id, FiringModel { request: Some(request), ..firing });
            }
        }
        Ok(self.jobs.contains_key(&request.job))
    }

    pub fn check_enqueued(&self) -> Verdict {
        for (id, firing) in &self.firings {
            let Some(request) = firing.request else { continue };
            ensure!(self.holders(request).len() <= 1, "a key has two pending runs: {request:?}");
            let due = firing.runs.get(id).map(|run| run.due);
            ensure!(
                due == Some(millis(request.due)),
                "an enqueued run is wrongly due: {request:?}, {due:?}"
            );
        }
        Ok(())
    }
}
