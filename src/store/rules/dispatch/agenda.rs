//! What a pool of workers remembers of its streams between turns: when each may next have work.
//!
//! It lets a turn read only the streams that it takes work from. Its times are hints, which may be too
//! early and cost a look then. The rows are still read in the transaction that starts them. After a
//! change that this instance cannot follow, the heads of all the streams are read again.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::clock::millis;
use crate::store::driver::stream::{Head, Part, Stream};

/// With up to this many streams, the heads are read again as soon as they may have changed.
const FEW_STREAMS: u32 = 64;
/// With more, reading them takes a while. This long for each stream must pass between two readings.
const REST_PER_STREAM: Duration = Duration::from_micros(10);
/// Where many streams are parked, one is looked at again for each millisecond, this many together.
const LOOKS_TOGETHER: i64 = 50;
/// On a slow or distant database they are further apart, up to this, so as to take a quarter of the time.
const SLOWEST_LOOK_MS: i64 = 20;

/// A stream's position in an agenda, until the heads are next read.
pub(super) type Position = usize;

/// For each of `Part::ALL`, when it may next have work.
type Times = [Option<i64>; Part::ALL.len()];

struct Item {
    stream: Stream,
    times: Times,
    /// When it last had a turn, by the agenda's count.
    served: u64,
    list: List,
}

/// Which list an item is in.
#[derive(Clone, Copy, PartialEq)]
enum List {
    /// It has no work, or a search has it in hand.
    None,
    Ready,
    Later(i64),
    /// Its queue is at a limit. If it has a time, it is among the later ones too.
    Parked(Option<i64>),
}

#[derive(Default)]
pub(crate) struct Agenda {
    handlers: HashSet<String>,
    /// The only queues that it takes, if it has been told of any.
    queues: Option<HashSet<String>>,
    items: Vec<Item>,
    positions: HashMap<Stream, Position>,
    /// The highest priority first, and then the one that has waited longest for a turn.
    ready: BTreeSet<(Reverse<i32>, u64, Position)>,
    later: BTreeSet<(i64, Position)>,
    parked: HashMap<Arc<str>, BTreeSet<Position>>,
    /// A search keeps this level between an instance's agendas, so that their ranks compare.
    pub(super) turns_given: u64,
    /// What the items that the open transaction has taken held before, in case it does not commit.
    taken: Vec<(Position, Times)>,
    is_current: bool,
    read_at: Option<Instant>,
    /// The latest time that `spare_look` has given out, before it was rounded.
    last_spare_look: i64,
    /// How long it last took to read one queue's limits.
    pub(super) look_time: Duration,
    /// Whether a last recovery may be waiting for this pool.
    pub(super) may_have_lone_runs: bool,
}

impl Agenda {
    pub(crate) fn new(handlers: &[String], queues: Option<&[String]>) -> Self {
        Self {
            handlers: handlers.iter().cloned().collect(),
            queues: queues.map(|queues| queues.iter().cloned().collect()),
            ..Self::default()
        }
    }

    /// Whether its pool runs the work of this handler and queue.
    pub(crate) fn takes(&self, handler: &str, queue: &str) -> bool {
        self.handlers.contains(handler)
            && self.queues.as_ref().is_none_or(|queues| queues.contains(queue))
    }

    /// Call this when a turn has committed.
    pub(crate) fn commit(&mut self) {
        self.taken.clear();
    }

    /// Takes back what a transaction that did not commit had concluded.
    pub(super) fn begin(&mut self) {
        for (position, times) in std::mem::take(&mut self.taken) {
            for (now, before) in self.items[position].times.iter_mut().zip(times) {
                *now = earlier(*now, before);
            }
            self.file(position);
        }
    }

    /// Notes that work may have come due in any stream.
    pub(super) fn doubt(&mut self) {
        (self.is_current, self.may_have_lone_runs) = (false, true);
    }

    /// How long until the heads may be read again.
    pub(super) fn rest(&self) -> Duration {
        let streams = u32::try_from(self.items.len()).unwrap_or(u32::MAX);
        match self.read_at {
            Some(time) if streams > FEW_STREAMS => {
                (REST_PER_STREAM * streams).saturating_sub(time.elapsed())
            }
            _ => Duration::ZERO,
        }
    }

    /// The same, if they must be.
    pub(super) fn next_reading(&self) -> Option<Duration> {
        (!self.is_current).then(|| self.rest())
    }

    /// Starts afresh from the heads of all the streams. Each keeps its place in the round.
    pub(super) fn replace(&mut self, heads: &[Head]) {
        let served: HashMap<Stream, u64> =
            self.items.drain(..).map(|item| (item.stream, item.served)).collect();
        (self.positions, self.ready, self.later, self.parked, self.taken) = Default::default();
        heads.iter().for_each(|head| self.bring_forward(head));
        for item in &mut self.items {
            item.served = served.get(&item.stream).copied().unwrap_or_default();
        }
        (self.is_current, self.read_at) = (true, Some(Instant::now()));
    }

    /// Like `replace`, but if many streams are parked they stay so, and are looked at again by and by.
    /// Looking at them all after each commit would leave no turn for the work behind them.
    pub(super) fn replace_sparing_parked(&mut self, heads: &[Head], now: i64) {
        let until = |item: &Item| match item.list {
            List::Parked(until) => Some((item.stream.clone(), until)),
            _ => None,
        };
        let parked: Vec<_> = self.items.iter().filter_map(until).collect();
        self.replace(heads);
        if parked.len() <= FEW_STREAMS as usize {
            return;
        }
        for (stream, until) in parked {
            if let Some(&position) = self.positions.get(&stream) {
                let until = self.spare_look(now, until);
                self.park(position, Some(until));
            }
        }
    }

    /// When to look at one of many parked streams: at the next time that is spare, or at its own if
    /// that is sooner.
    fn spare_look(&mut self, now: i64, own: Option<i64>) -> i64 {
        let gap = millis(self.look_time * 4).clamp(1, SLOWEST_LOOK_MS);
        // The upper bound is for a clock that has been set back.
        let next = self.last_spare_look.clamp(now, now + gap * self.items.len() as i64) + gap;
        let time = next + (-next).rem_euclid(LOOKS_TOGETHER);
        own.filter(|&own| own <= time).unwrap_or_else(|| {
            self.last_spare_look = next;
            time
        })
    }

    /// A time at which to ask about a queue again, put off if many others are being asked about too.
    pub(super) fn spaced_out(&mut self, now: i64, time: i64) -> i64 {
        if self.parked.len() <= FEW_STREAMS as usize {
            return time;
        }
        time.max(self.spare_look(now, None))
    }

    /// Notes that a stream has work by this time.
    pub(super) fn bring_forward(&mut self, Head { stream, part, time }: &Head) {
        if !self.takes(&stream.handler, &stream.queue) {
            return;
        }
        let position = *self.positions.entry(stream.clone()).or_insert_with(|| {
            self.items.push(Item {
                stream: stream.clone(),
                times: Times::default(),
                served: 0,
                list: List::None,
            });
            self.items.len() - 1
        });
        let item = &mut self.items[position];
        item.times[*part as usize] = earlier(item.times[*part as usize], Some(*time));
        if matches!(item.list, List::None | List::Later(_)) {
            self.file(position);
        }
    }

    /// The priority and latest turn of the first stream that may have work by now. The lesser goes first.
    pub(super) fn first_rank(&mut self, now: i64) -> Option<(Reverse<i32>, u64)> {
        while let Some(&(_, position)) = self.later.first().filter(|&&(time, _)| time <= now) {
            self.move_to(position, List::Ready);
        }
        self.ready.first().map(|&(priority, served, _)| (priority, served))
    }

    /// Takes out up to `most` ready streams of one priority, in their order. Each must be filed or parked again.
    pub(super) fn take(&mut self, priority: i32, most: usize) -> Vec<Position> {
        let level = self.ready.iter().take_while(|(other, ..)| other.0 == priority);
        let positions: Vec<Position> = level.take(most).map(|&(.., position)| position).collect();
        for &position in &positions {
            self.taken.push((position, self.items[position].times));
            self.move_to(position, List::None);
        }
        positions
    }

    pub(super) fn stream(&self, position: Position) -> &Stream {
        &self.items[position].stream
    }

    pub(super) fn time(&self, position: Position, part: Part) -> Option<i64> {
        self.items[position].times[part as usize]
    }

    pub(super) fn set_time(&mut self, position: Position, part: Part, time: Option<i64>) {
        self.items[position].times[part as usize] = time;
    }

    /// Sends a stream that has been taken out to the back of the round.
    pub(super) fn note_turn(&mut self, position: Position) {
        self.turns_given += 1;
        self.items[position].served = self.turns_given;
    }

    /// Puts a stream where its times say.
    pub(super) fn file(&mut self, position: Position) {
        let first = self.items[position].times.into_iter().flatten().min();
        self.move_to(position, first.map_or(List::None, List::Later));
    }

    /// Leaves a stream out until this time, or until a run of its queue ends here.
    pub(super) fn park(&mut self, position: Position, until: Option<i64>) {
        self.move_to(position, List::Parked(until));
    }

    pub(super) fn is_parked(&self, position: Position) -> bool {
        matches!(self.items[position].list, List::Parked(_))
    }

    pub(super) fn has_parked(&self) -> bool {
        !self.parked.is_empty()
    }

    pub(super) fn unpark(&mut self, queue: &str) {
        self.parked
            .get(queue)
            .cloned()
            .into_iter()
            .flatten()
            .for_each(|position| self.file(position));
    }

    /// When some stream may next have work. `now` if one is ready.
    pub(super) fn next_time(&self, now: i64) -> Option<i64> {
        if self.ready.is_empty() { self.later.first().map(|&(time, _)| time) } else { Some(now) }
    }

    /// The streams that are not ready and whose next work is a trigger, soonest first among the first `most`.
    pub(super) fn coming_triggers(&self, most: usize) -> impl Iterator<Item = (i64, &Stream)> {
        let is_trigger = |&&(time, position): &&(i64, Position)| {
            self.time(position, Part::Triggers) == Some(time) && !self.is_parked(position)
        };
        self.later
            .iter()
            .take(most)
            .filter(is_trigger)
            .map(|&(time, position)| (time, self.stream(position)))
    }

    fn move_to(&mut self, position: Position, list: List) {
        let Item { stream, served, list: old, .. } = &mut self.items[position];
        let rank = (Reverse(stream.priority), *served, position);
        let old = std::mem::replace(old, list);
        if let List::Later(time) | List::Parked(Some(time)) = old {
            self.later.remove(&(time, position));
        }
        if old == List::Ready {
            self.ready.remove(&rank);
        } else if let (List::Parked(_), Some(positions)) = (old, self.parked.get_mut(&stream.queue))
        {
            positions.remove(&position);
            if positions.is_empty() {
                self.parked.remove(&stream.queue);
            }
        }
        if let List::Later(time) | List::Parked(Some(time)) = list {
            self.later.insert((time, position));
        }
        if list == List::Ready {
            self.ready.insert(rank);
        } else if let List::Parked(_) = list {
            self.parked.entry(stream.queue.clone()).or_default().insert(position);
        }
    }
}

fn earlier(a: Option<i64>, b: Option<i64>) -> Option<i64> {
    a.into_iter().chain(b).min()
}
