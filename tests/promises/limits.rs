//! Three processes work through the backlogs of two queues with limits, and one is killed.
//!
//! With `--nocapture` the test prints how much of each limit was used, from a queue's first start to
//! the end of its backlog. That depends on the machine, so it is not asserted.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use quartzite::{Enqueue, Job, JobStore, Queue, Scheduler, Trigger};

use crate::child::{self, Child, PATIENCE, Part, patiently, wait_until};
use crate::operator::{Database, Operator};
use crate::usage::{most_at_once, most_in_window};

const TEST: &str = "limits::three_instances_with_one_killed_keep_to_the_limits_of_queues";
/// One instance alone cannot fill the queue, and the two that survive can.
const WORKERS: usize = 4;
const MAX_RUNNING: usize = 5;
const SLOW_RUN: Duration = Duration::from_millis(200);
const STARTS_PER_SECOND: usize = 20;
/// About six seconds' work for each queue.
const BACKLOG: usize = 140;
const SECOND: i64 = 1_000_000;

fn micros() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_micros() as i64
}

/// `slow` and `stuck` are in the queue with `max_running`, and `quick` is in the one with a rate.
fn be_a_child(part: Part) {
    let builder = Scheduler::builder(JobStore::open(&part.location).unwrap()).workers(WORKERS);
    let builder = builder.handler("work", |run| {
        let job = run.job().key.name();
        println!("began {job} {} {}", run.id(), micros());
        match job {
            "slow" => run.sleep(SLOW_RUN)?,
            "stuck" if run.attempt() == 1 => run.sleep(PATIENCE)?,
            _ => {}
        }
        println!("ended {job} {} {}", run.id(), micros());
        Ok(())
    });
    let scheduler = builder.build().unwrap();
    scheduler.start().unwrap();
    println!("ready");
    part.orders.iter().for_each(drop);
}

/// A run, as its handler saw it.
struct Visit {
    is_paced: bool,
    began: i64,
    ended: i64,
}

/// Kills a child, which ends the runs that it had going.
fn visits_until_killed(child: Child) -> Vec<Visit> {
    let killed = micros();
    let mut visits = BTreeMap::new();
    for line in child.kill() {
        if let [event @ ("began" | "ended"), job, id, time] =
            line.split_whitespace().collect::<Vec<_>>()[..]
        {
            let time: i64 = time.parse().unwrap();
            let visit = Visit { is_paced: job == "quick", began: time, ended: killed.max(time) };
            let visit = visits.entry(id.to_owned()).or_insert(visit);
            if event == "ended" {
                visit.ended = time;
            }
        }
    }
    visits.into_values().collect()
}

/// Half of each backlog is triggers, and half is enqueued.
fn add_backlogs(store: &JobStore) {
    patiently(|| {
        store.transaction(|changes| {
            for job in ["slow", "quick"] {
                for index in 0..BACKLOG / 2 {
                    let trigger = Trigger::new(format!("{job}-{index}").as_str(), "once")?.job(job);
                    changes.store_trigger(trigger, quartzite::IfExists::Replace)?;
                    changes.enqueue(Enqueue::new(job))?;
                }
            }
            Ok(())
        })
    });
}

fn work_through_backlogs(database: Database) {
    let sql = Operator::new(database);
    let store = JobStore::open(&sql.location).unwrap();
    store.store_queue(Queue::new("narrow").max_running(MAX_RUNNING as u32)).unwrap();
    store
        .store_queue(Queue::new("paced").rate(&format!("{STARTS_PER_SECOND}/s")).unwrap())
        .unwrap();
    for (job, queue) in [("slow", "narrow"), ("stuck", "narrow"), ("quick", "paced")] {
        store.declare_job(Job::new(job).handler("work").queue(queue)).unwrap();
    }
    let numbers = |query: &str| -> Vec<i64> {
        sql.rows(query, &[]).iter().map(|row| row[0].as_ref().unwrap().parse().unwrap()).collect()
    };
    let count = |outcome: &str| {
        numbers(&format!("SELECT count(*) FROM quartzite_runs WHERE outcome = '{outcome}'"))[0]
            as usize
    };
    let mut children = Vec::from_iter((0..3).map(|name| Child::spawn(TEST, &sql.location, name)));
    children.iter().for_each(|child| _ = child.hear(&["ready"]));

    add_backlogs(&store);
    wait_until("a third of the work is done", || count("SUCCEEDED") > BACKLOG * 2 / 3);
    // Whichever process takes this run is sure to hold a slot when it is killed.
    patiently(|| store.enqueue(Enqueue::new("stuck").priority(9)));
    let mut victim = None;
    wait_until("a process takes the run that never ends", || {
        let has_it =
            |child: &Child| child.lines.try_iter().any(|line| line.starts_with("began stuck"));
        victim = children.iter().position(has_it);
        victim.is_some()
    });
    let mut visits = visits_until_killed(children.swap_remove(victim.unwrap()));
    wait_until("all the work is done", || count("SUCCEEDED") == 2 * BACKLOG + 1);
    assert!(count("LOST") > 0);

    // On PostgreSQL the lost runs keep their slots until their instance is taken for dead, which may be after the backlog has gone.
    let last_start =
        "SELECT max(started_time) FROM quartzite_runs WHERE job_name = 'slow' AND attempt = 1";
    let drained = numbers(last_start)[0] * 1000;
    let recovery = "SELECT max(finished_time) - min(started_time) FROM quartzite_runs
                    WHERE job_name = 'stuck' AND outcome = 'LOST'";
    println!("a killed run kept its slot for {} ms", numbers(recovery)[0]);

    patiently(|| store.enqueue_all(vec![Enqueue::new("stuck"); MAX_RUNNING + 1]));
    wait_until("every slot is in use again", || count("RUNNING") >= MAX_RUNNING);
    assert_eq!(count("RUNNING"), MAX_RUNNING);
    // Or the last survivor would take over what the other had going.
    patiently(|| store.pause(quartzite::Pause::new(quartzite::Scope::All)));
    visits.extend(children.into_iter().flat_map(visits_until_killed));

    let (paced, narrow): (Vec<_>, Vec<_>) = visits.iter().partition(|visit| visit.is_paced);
    let mut spans = Vec::from_iter(narrow.iter().map(|visit| (visit.began, visit.ended)));
    assert!(most_at_once(&spans) <= MAX_RUNNING, "{} at once", most_at_once(&spans));
    // A loaded machine can hold a handler back for any length of time, so the history is the judge.
    let starts = numbers("SELECT started_time FROM quartzite_runs WHERE queue = 'paced'");
    let most = most_in_window(&starts, 1000);
    assert!(starts.len() >= BACKLOG && most <= STARTS_PER_SECOND, "{most} in a second");

    spans.retain(|&(began, _)| began < drained);
    let starts = Vec::from_iter(paced.iter().map(|visit| visit.began));
    println!(
        "{database:?}: {:.1}% of max_running, {:.1}% of the rate; handlers saw at most {} starts in a second",
        100.0 * share_of_slots(&spans),
        100.0 * share_of_rate(&starts),
        most_in_window(&starts, SECOND),
    );
}

fn first_and_last(times: impl Iterator<Item = i64> + Clone) -> (i64, i64) {
    (times.clone().min().unwrap(), times.max().unwrap())
}

fn share_of_slots(spans: &[(i64, i64)]) -> f64 {
    let (first, last) = first_and_last(spans.iter().map(|&(began, _)| began));
    let used: i64 = spans.iter().map(|&(began, ended)| ended.min(last) - began).sum();
    used as f64 / (MAX_RUNNING as i64 * (last - first)) as f64
}

/// A whole second's starts may come at once, so the last of those bursts needs no time.
fn share_of_rate(starts: &[i64]) -> f64 {
    let (first, last) = first_and_last(starts.iter().copied());
    let least_seconds = (starts.len() - 1) / STARTS_PER_SECOND;
    (least_seconds as i64 * SECOND) as f64 / (last - first) as f64
}

#[test]
fn three_instances_with_one_killed_keep_to_the_limits_of_queues() {
    child::part().map_or_else(|| work_through_backlogs(Database::Sqlite), be_a_child);
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn three_instances_with_one_killed_keep_to_the_limits_of_queues_on_postgres() {
    work_through_backlogs(Database::Postgres);
}
