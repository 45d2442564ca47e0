//! Shares the free workers among the work that is due, triggers and pending runs alike.
//!
//! Higher priority goes first. Streams of equal priority take turns, and within a stream the oldest
//! goes first, after any alarms and firings by hand.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use super::agenda::{Agenda, Position};
use super::request::Pool;
use super::{due_runs, due_triggers, quotas};
use crate::Result;
use crate::model::Obstacle;
use crate::store::driver::pending::PendingRow;
use crate::store::driver::stream::Part;
use crate::store::driver::streams::Wanted;
use crate::store::driver::trigger_row::TriggerRow;
use crate::store::rules::budget::Budget;
use crate::store::rules::runs::started::Started;
use crate::store::rules::txn::Txn;

/// Rows that are due but take no worker, such as paused or blocked ones, are set aside. After this many
/// a stream waits for the next turn, so that it cannot hold up the others.
const SET_ASIDE_PER_STREAM: usize = 64;
/// The most streams that one turn may find empty or at a limit.
const IDLE_LOOKS: usize = 256;

#[expect(clippy::large_enum_variant, reason = "a box would cost each firing an allocation")]
enum Due {
    Run(PendingRow),
    Trigger(TriggerRow),
}

/// The rows that one stream has been chosen for.
struct Helping {
    position: Position,
    rows: Vec<Due>,
    /// How many of them have a worker. Any further ones are there to be set aside.
    workers: usize,
    /// Its parts that have no more that is due.
    emptied: Vec<Part>,
}

struct Search<'a> {
    agenda: &'a mut Agenda,
    instance: &'a str,
    set_aside: HashMap<Position, usize>,
    /// The parts that this turn is done with. Their times are read again at its end.
    closed: Vec<(Position, Part)>,
    idle_looks: usize,
    /// Whether it has parked a stream only until the next turn.
    needs_new_turn: bool,
    budget: Budget,
}

/// Starts due work until each pool has no free worker, has nothing left, or has spent its budget.
///
/// The pools go in one order, since they may compete for what a queue's limits allow.
pub(super) fn start_due(
    txn: &mut Txn<'_>,
    instance: &str,
    pools: &mut [Pool<'_>],
    started: &mut Vec<Started>,
) -> Result<()> {
    let mut agendas: Vec<_> = pools.iter().map(|pool| pool.agenda.borrow_mut()).collect();
    let mut searches: Vec<_> =
        agendas.iter_mut().map(|agenda| Search::new(agenda, instance)).collect();
    let mut open: Vec<usize> = (0..pools.len()).collect();
    loop {
        // The other shards of what has just started, for one.
        for head in std::mem::take(&mut txn.queued) {
            searches.iter_mut().for_each(|search| search.agenda.bring_forward(&head));
        }
        open.retain(|&index| pools[index].free > 0 && searches[index].may_look(txn));
        let mut ranks: Vec<_> = open
            .iter()
            .filter_map(|&index| Some((searches[index].agenda.first_rank(txn.now)?, index)))
            .collect();
        ranks.sort_unstable();
        let Some(&(_, index)) = ranks.first() else { break };
        let lowest = ranks.get(1).map_or(i32::MIN, |&((Reverse(priority), _), _)| priority);
        let turns = searches.iter().map(|search| search.agenda.turns_given).max();
        let (search, pool) = (&mut searches[index], &mut pools[index]);
        search.agenda.turns_given = turns.unwrap_or_default();
        if search.budget.next_step().is_none() {
            open.retain(|&other| other != index);
            continue;
        }
        txn.workers_taken_since = pool.full_since;
        let helpings = search.choose(txn, pool.free, lowest)?;
        if !helpings.is_empty() {
            search.budget.spend(helpings.iter().flat_map(|one| &one.rows).map(Due::bytes));
            let mut batch = search.start(txn, helpings)?;
            pool.free -= batch.len();
            started.append(&mut batch);
        }
    }
    searches.into_iter().try_for_each(|search| search.reopen(txn))
}

impl<'a> Search<'a> {
    fn new(agenda: &'a mut Agenda, instance: &'a str) -> Self {
        let (set_aside, closed) = Default::default();
        Self {
            agenda,
            instance,
            set_aside,
            closed,
            idle_looks: 0,
            needs_new_turn: false,
            budget: Budget::new(),
        }
    }

    /// Under an injected clock each reading of the heads frees the parked streams, since no time need
    /// pass until a later look. So one turn must be able to get past them all, unless it has met a queue
    /// that is locked, which it would find locked for ever.
    fn may_look(&self, txn: &Txn<'_>) -> bool {
        self.idle_looks < IDLE_LOOKS || (txn.settings.time.is_injected() && !self.needs_new_turn)
    }

    /// Reads the next rows for up to `workers` workers, of no priority below `lowest`.
    fn choose(
        &mut self,
        txn: &mut Txn<'_>,
        mut workers: usize,
        mut lowest: i32,
    ) -> Result<Vec<Helping>> {
        let mut helpings = Vec::new();
        let mut promised: HashMap<Arc<str>, usize> = HashMap::new();
        while workers > 0
            && self.may_look(txn)
            && let Some((Reverse(priority), _)) = self.agenda.first_rank(txn.now)
            && priority >= lowest
        {
            let level = self.open_streams(txn, priority, workers)?;
            let mut shares = Vec::new();
            for (index, &position) in level.iter().enumerate() {
                let fair = workers / level.len() + usize::from(index < workers % level.len());
                let queue = &self.agenda.stream(position).queue;
                let promised = promised.entry(queue.clone()).or_default();
                let share = fair.min(quotas::left(txn, queue) - *promised);
                *promised += share;
                shares.push((position, share, share == fair));
            }
            let read =
                self.read(txn, shares.iter().map(|&(position, share, _)| (position, share)))?;
            for (helping, (_, share, is_unlimited)) in read.into_iter().zip(shares) {
                workers -= helping.workers;
                if let Some(promised) =
                    promised.get_mut(&self.agenda.stream(helping.position).queue)
                {
                    *promised -= share - helping.workers;
                }
                self.idle_looks += usize::from(helping.rows.is_empty());
                // A lower priority must wait while a stream that is in hand may have more.
                if helping.workers == share && (is_unlimited || share == 0) {
                    lowest = priority;
                }
                helpings.push(helping);
            }
        }
        Ok(helpings)
    }

    /// Takes up to `most` streams of one priority, and parks those whose queue is at a limit.
    fn open_streams(
        &mut self,
        txn: &mut Txn<'_>,
        priority: i32,
        most: usize,
    ) -> Result<Vec<Position>> {
        let mut level = self.agenda.take(priority, most);
        let began = Instant::now();
        quotas::load(
            txn,
            self.instance,
            level.iter().map(|&position| &self.agenda.stream(position).queue),
        )?;
        self.agenda.look_time = began.elapsed().div_f64(level.len().max(1) as f64);
        level.retain(|&position| {
            let queue = &self.agenda.stream(position).queue;
            if quotas::left(txn, queue) > 0 {
                return true;
            }
            let mut until = quotas::reopens_at(txn, queue);
            // Only a rate says when it reopens. Any other time is just one at which to ask.
            let has_rate = matches!(quotas::obstacle(txn, queue), Some(Obstacle::RateLimit { .. }));
            if !has_rate && !txn.settings.time.is_injected() {
                until = until.map(|time| self.agenda.spaced_out(txn.now, time));
            }
            self.needs_new_turn |= until.is_some_and(|time| time <= txn.now);
            self.agenda.park(position, until);
            self.idle_looks += 1;
            false
        });
        Ok(level)
    }

    /// Reads for each stream its share of rows, from whichever of its parts they are.
    fn read(
        &self,
        txn: &mut Txn<'_>,
        shares: impl Iterator<Item = (Position, usize)>,
    ) -> Result<Vec<Helping>> {
        let (mut helpings, mut limits) = (Vec::new(), Vec::new());
        let (mut of_runs, mut of_triggers) = (Vec::new(), Vec::new());
        for (position, workers) in shares {
            // A stream that has had rows set aside probably has more.
            let limit = workers
                + self
                    .set_aside
                    .get(&position)
                    .map_or(0, |&rows| rows.min(SET_ASIDE_PER_STREAM / 2));
            let is_due = |&part: &Part| {
                workers > 0 && self.agenda.time(position, part).is_some_and(|time| time <= txn.now)
            };
            for part in Part::ALL.into_iter().filter(is_due) {
                let list = if part == Part::Triggers { &mut of_triggers } else { &mut of_runs };
                list.push((
                    helpings.len(),
                    Wanted { stream: self.agenda.stream(position), part, limit },
                ));
            }
            helpings.push(Helping { position, rows: Vec::new(), workers, emptied: Vec::new() });
            limits.push(limit);
        }
        let [runs, triggers] = [&of_runs, &of_triggers]
            .map(|list| list.iter().map(|&(_, wanted)| wanted).collect::<Vec<_>>());
        let runs = txn
            .tx
            .due_runs(&runs, txn.now)?
            .into_iter()
            .map(|rows| Vec::from_iter(rows.into_iter().map(Due::Run)));
        let triggers = txn.tx.due_triggers(self.instance, &triggers, txn.now)?;
        let triggers =
            triggers.into_iter().map(|rows| Vec::from_iter(rows.into_iter().map(Due::Trigger)));
        for ((index, wanted), mut rows) in
            of_runs.into_iter().chain(of_triggers).zip(runs.chain(triggers))
        {
            let helping = &mut helpings[index];
            helping.emptied.extend((rows.len() < wanted.limit).then_some(wanted.part));
            helping.rows.append(&mut rows);
        }
        for (helping, limit) in helpings.iter_mut().zip(limits) {
            helping.rows.sort_by_key(Due::rank);
            for left_over in helping.rows.drain(limit.min(helping.rows.len())..) {
                helping.emptied.retain(|&part| part != left_over.part());
            }
            helping.workers = helping.workers.min(helping.rows.len());
        }
        Ok(helpings)
    }

    /// Starts or sets aside the rows, and puts their streams back.
    fn start(&mut self, txn: &mut Txn<'_>, mut helpings: Vec<Helping>) -> Result<Vec<Started>> {
        // As if they had been dealt one at a time, so those that got the most have had the latest turn.
        helpings.sort_by_key(|helping| helping.workers);
        let counts: Vec<usize> = helpings.iter().map(|helping| helping.rows.len()).collect();
        let (mut runs, mut triggers) = (Vec::new(), Vec::new());
        let (mut for_runs, mut for_triggers) = (0, 0);
        // Those that have a worker come first, so that none loses it to a row that was read besides.
        for has_worker in [true, false] {
            for helping in &mut helpings {
                let count = if has_worker { helping.workers } else { helping.rows.len() };
                for row in helping.rows.drain(..count) {
                    match row {
                        Due::Run(row) => (runs.push(row), for_runs += usize::from(has_worker)),
                        Due::Trigger(row) => {
                            (triggers.push(row), for_triggers += usize::from(has_worker))
                        }
                    };
                }
            }
        }
        let mut started = due_runs::claim(txn, runs, self.instance, for_runs)?;
        started.extend(due_triggers::fire(txn, triggers, self.instance, for_triggers)?);

        let has_set_aside = started.len() < counts.iter().sum();
        for (Helping { position, mut emptied, .. }, count) in helpings.into_iter().zip(counts) {
            let of_stream =
                || started.iter().filter(|run| run.is_in(self.agenda.stream(position))).count();
            let set_aside = if has_set_aside { count.saturating_sub(of_stream()) } else { 0 };
            if set_aside > 0 {
                let total = self.set_aside.entry(position).or_default();
                *total += set_aside;
                // Some of those may only have lacked a worker.
                emptied =
                    if *total >= SET_ASIDE_PER_STREAM { Part::ALL.into() } else { Vec::new() };
            }
            for part in emptied {
                self.agenda.set_time(position, part, None);
                self.closed.push((position, part));
            }
            if count > 0 {
                self.agenda.note_turn(position);
            }
            self.agenda.file(position);
        }
        Ok(started)
    }

    /// Reads when the parts that were closed next have work.
    fn reopen(self, txn: &mut Txn<'_>) -> Result<()> {
        let wanted = self.closed.iter().map(|&(position, part)| Wanted {
            stream: self.agenda.stream(position),
            part,
            limit: 1,
        });
        let times = txn.tx.next_times(self.instance, &wanted.collect::<Vec<_>>(), txn.now)?;
        for ((position, part), time) in self.closed.into_iter().zip(times) {
            self.agenda.set_time(position, part, time);
            if !self.agenda.is_parked(position) {
                self.agenda.file(position);
            }
        }
        Ok(())
    }
}

impl Due {
    fn part(&self) -> Part {
        match self {
            Self::Run(row) => row.run.part(),
            Self::Trigger(_) => Part::Triggers,
        }
    }

    fn rank(&self) -> impl Ord + use<> {
        let time = match self {
            Self::Run(row) => Some(row.run.due),
            Self::Trigger(row) => row.next,
        };
        (self.part() != Part::UrgentRuns, time, self.part())
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Run(row) => row.run.bytes(),
            Self::Trigger(row) => row.bytes(),
        }
    }
}
