//! Makes each statement and each commit of a scheduler fail in turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;

use crate::store::driver::database::{Access, Body, Database, OnLapse, Presence};
use crate::store::driver::sqlite::Sqlite;
use crate::store::driver::sqlite::connection::injected::{STATEMENTS_LEFT, injected};
use crate::testing::ManualClock;
use crate::{
    Concurrency, Job, JobStore, Outcome, Result, RunQuery, Scheduler, Trigger, TriggerState,
};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Statement,
    Commit,
    /// The commit succeeds, and is reported as failed.
    Reply,
}

struct Faulty {
    inner: Sqlite,
    fault: Fault,
    /// How many more statements or commits succeed. Below zero, all do.
    left: Arc<AtomicI64>,
}

impl Database for Faulty {
    fn transact(&self, access: Access, patience: Duration, body: Body<'_>) -> Result<()> {
        let mut strikes = false;
        self.inner.transact(access, patience, &mut |tx| {
            if self.fault == Fault::Statement {
                STATEMENTS_LEFT.set(self.left.load(SeqCst));
                let result = body(tx);
                self.left.store(STATEMENTS_LEFT.replace(-1), SeqCst);
                return result;
            }
            body(tx)?;
            strikes = tx.has_written() && self.left.fetch_sub(1, SeqCst) == 0;
            if strikes && self.fault == Fault::Commit { Err(injected()) } else { Ok(()) }
        })?;
        if strikes { Err(injected()) } else { Ok(()) }
    }

    fn outside_changes(&self) -> Result<u64> {
        self.inner.outside_changes()
    }

    fn announce(&self, instance: &str, on_lapse: OnLapse) -> Result<Box<dyn Presence>> {
        self.inner.announce(instance, on_lapse)
    }

    fn compact(&self, patience: Duration) -> Result<u64> {
        self.inner.compact(patience)
    }

    fn location(&self) -> String {
        self.inner.location()
    }
}

/// Runs a recovery, shards, a retry, saved state, a blocked trigger and a chain, with one fault after
/// `successes`. False if it was all over before the fault.
fn survives(fault: Fault, successes: i64) -> bool {
    let (clock, left) =
        (ManualClock::new(crate::clock::instant(1 << 41)), Arc::new(AtomicI64::new(-1)));
    let database = Faulty { inner: Sqlite::in_memory().unwrap(), fault, left: left.clone() };
    let store = JobStore::options().clock(clock.clone()).store_on(Box::new(database));
    let job = |name| Job::new(name).handler("h");
    store.schedule(job("lost"), Trigger::once("lost", store.now())).unwrap();
    let doomed = store.register_instance("doomed", ["h"]).unwrap();
    let fired = store
        .trigger_fired(&doomed, &store.acquire_next_triggers(&doomed, store.now(), 1).unwrap()[0])
        .unwrap();
    assert!(matches!(fired, crate::Fired::Started(_)));
    drop(doomed);
    store.declare_job(job("next")).unwrap();
    let main = job("main")
        .concurrency(Concurrency::PerJob)
        .shards(2)
        .max_retries(1)
        .retry_delay(Duration::ZERO)
        .on_success("next");
    store.schedule(main.clone(), Trigger::once("a", store.now())).unwrap();
    store.schedule(main, Trigger::once("b", store.now())).unwrap();

    let calls = Arc::new(Mutex::new(Vec::new()));
    let called = calls.clone();
    let handler = move |run: &crate::Run| {
        called.lock().push(run.id());
        let fails = run.shard() == 1 && run.saved_state::<bool>()?.is_none();
        run.save_state(&true)?;
        if fails { Err("the first time".into()) } else { Ok(()) }
    };
    let scheduler = Scheduler::builder(store.clone()).handler("h", handler).build().unwrap();
    left.store(successes, SeqCst);
    clock.run_for(&scheduler, Duration::ZERO);
    let struck = left.load(SeqCst) < 0;
    // A sweep that failed is made again.
    while struck && store.health().unwrap().count(TriggerState::Complete) < 3 {
        clock.run_for(&scheduler, Duration::ZERO);
    }
    drop(scheduler);
    left.store(-1, SeqCst);

    let runs = store.runs(&RunQuery::new()).unwrap();
    let count = |outcome| runs.iter().filter(|run| run.outcome == outcome).count();
    let context = format!("{fault:?} after {successes}: {runs:#?}");
    assert_eq!(
        (count(Outcome::Succeeded), count(Outcome::Failed), count(Outcome::Lost), runs.len()),
        (7, 2, 1, 10),
        "{context}"
    );
    let mut calls = calls.lock().clone();
    calls.sort_by(|a, b| b.cmp(a));
    assert!(
        calls
            .iter()
            .eq(runs.iter().filter(|run| run.outcome != Outcome::Lost).map(|run| &run.run_id)),
        "{context}"
    );
    assert_eq!(
        store.outcome_counts(store.now()).unwrap().iter().map(|count| count.runs).sum::<u64>(),
        10,
        "{context}"
    );
    struck
}

fn points(fault: Fault) -> usize {
    (0..).take_while(|&successes| survives(fault, successes)).count()
}

#[test]
fn any_statement_may_fail() {
    assert!(points(Fault::Statement) > 150);
}

#[test]
fn any_commit_may_fail() {
    assert!(points(Fault::Commit) > 5);
}

#[test]
fn any_commit_may_succeed_and_report_failure() {
    assert!(points(Fault::Reply) > 5);
}
