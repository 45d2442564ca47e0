//! Real processes under load, two at a time on one file, are killed at random moments.
//!
//! Each prints a line for every call that the store has acknowledged, and for every run that its
//! handler begins. `QUARTZITE_KILLS` sets how many are killed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::{Duration, Instant};

use quartzite::chrono::DateTime;
use quartzite::rusqlite::{Connection, Row};
use quartzite::{Concurrency, Enqueue, IfPending, Job, JobStore, Queue, Scheduler, Trigger};

use crate::child::{self, Child, PATIENCE, patiently, wait_until};
use crate::setting;
use crate::usage::{most_at_once, most_in_window};

const KILLS: u64 = 20;
/// Each round has a new file, so that checking it stays quick.
const KILLS_PER_ROUND: u64 = 50;
const TEST: &str = "kills::killed_processes_lose_nothing_that_they_acknowledged";
/// A run and its ten recoveries.
const MOST_LOSSES: i64 = 11;
/// The limits of the queues `narrow` and `paced`.
const MAX_RUNNING: usize = 2;
const STARTS_PER_SECOND: usize = 8;
/// Due times in the years 2001 and 2286.
const PAST: i64 = 1_000_000_000_000;
const FAR_OFF: i64 = 10_000_000_000_000;

/// Triggers of these fire once. `flaky` fails at its first attempt.
fn one_shot_jobs() -> [Job; 4] {
    let job = |name: &str| Job::new(name).handler("work");
    [
        job("plain"),
        job("serial").concurrency(Concurrency::PerJob),
        job("sharded").shards(3).queue("narrow"),
        job("flaky").max_retries(1).retry_delay(Duration::from_millis(5)).queue("paced"),
    ]
}

fn scheduler(file: &Path) -> Scheduler {
    let builder = Scheduler::builder(JobStore::open(file).unwrap()).handler("work", |run| {
        println!("ran {}", run.id());
        match run.job().key.name() {
            "errand" => run.set_output(run.data::<String>()?),
            "stuck" => run.sleep(PATIENCE)?,
            _ => {}
        }
        run.sleep(Duration::from_millis(fastrand::u64(..10)))?;
        let fails = run.job().key.name() == "flaky" && run.attempt() == 1;
        if fails { Err("it broke".into()) } else { Ok(()) }
    });
    builder.build().unwrap()
}

fn connect(file: &Path) -> Connection {
    let sql = Connection::open(file).unwrap();
    sql.busy_timeout(PATIENCE).unwrap();
    sql
}

/// Enqueues with this token as its data and its key, by the API or by SQL.
fn enqueue(store: &JobStore, sql: &Connection, token: &str, due: i64, if_pending: IfPending) {
    let queue = ["narrow", "paced", "default"][fastrand::usize(..3)];
    if fastrand::bool() {
        let request = Enqueue::new("errand").data(&token).unwrap().queue(queue).unique(token);
        let request = request.at(DateTime::from_timestamp_millis(due).unwrap());
        patiently(|| store.enqueue(request.clone().if_pending(if_pending)));
    } else {
        let insert = "INSERT INTO quartzite_enqueue (job_name, job_data, queue, unique_key, due_time, if_pending)
                      VALUES ('errand', json_quote(?1), ?2, ?1, ?3, ?4)";
        sql.execute(insert, (token, queue, due, if_pending.to_string())).unwrap();
    }
}

fn be_a_child(file: &Path, name: &str) {
    let (scheduler, sql, jobs) = (scheduler(file), connect(file), one_shot_jobs());
    scheduler.start().unwrap();
    patiently(|| scheduler.declare_job(Job::new("errand").handler("work")));
    let paced = Queue::new("paced").rate(&format!("{STARTS_PER_SECOND}/s")).unwrap();
    for queue in [paced, Queue::new("narrow").max_running(MAX_RUNNING as u32)] {
        patiently(|| scheduler.declare_queue(queue.clone()));
    }
    for round in 0.. {
        let (once, ticker) = (format!("once-{name}-{round}"), format!("ticker-{name}-{round}"));
        let job = &jobs[fastrand::usize(..jobs.len())];
        let trigger = Trigger::new(once.as_str(), "once").unwrap();
        patiently(|| scheduler.schedule(job.clone(), trigger.clone()));
        println!("scheduled {once}");

        // Three enqueues of one key make one run, which the last of them brings forward.
        let token = format!("errand-{name}-{round}");
        enqueue(&scheduler, &sql, &token, FAR_OFF, IfPending::Keep);
        println!("reserved {token}");
        enqueue(&scheduler, &sql, &token, FAR_OFF, IfPending::Keep);
        enqueue(&scheduler, &sql, &token, PAST, IfPending::Replace);
        println!("enqueued {token}");

        // The bound keeps a ticker that is never paused from loading the rest of the round.
        let trigger = Trigger::new(ticker.as_str(), "every 4ms").unwrap().repeat_count(50);
        patiently(|| scheduler.schedule(Job::new("tick").handler("work"), trigger.clone()));
        println!("scheduled {ticker}");
        std::thread::sleep(Duration::from_millis(fastrand::u64(..20)));
        if fastrand::bool() {
            patiently(|| scheduler.pause_trigger(ticker.as_str()));
        } else {
            let pause =
                "UPDATE quartzite_triggers SET trigger_state = 'PAUSED' WHERE trigger_name = ?";
            sql.execute(pause, [&ticker]).unwrap();
        }
        // A count, unlike a time, does not rest on the system's clock.
        let count = "SELECT count(started_time) FROM quartzite_runs WHERE trigger_name = ?";
        let started: i64 = sql.query_row(count, [&ticker], |row| row.get(0)).unwrap();
        println!("paused {ticker} {started}");
    }
}

/// Kills this many processes, and returns all that they have printed.
fn kill_children(file: &Path, kills: u64) -> Vec<String> {
    let spawn = |name| Child::spawn(TEST, file.to_str().unwrap(), name);
    let mut children = vec![spawn(0), spawn(1)];
    let mut lines = Vec::new();
    for kill in 0..kills.max(2) {
        let victim = children.swap_remove(fastrand::usize(..children.len()));
        // With none to wait for, the kill may fall while it opens the file or recovers runs.
        victim.lines.try_iter().for_each(drop);
        for _ in 0..fastrand::usize(..10) {
            victim.hear(&["scheduled", "paused"]);
        }
        std::thread::sleep(Duration::from_micros(fastrand::u64(..15_000)));
        lines.extend(victim.kill());
        children.extend((kill + 2 < kills).then(|| spawn(kill + 2)));
    }
    lines
}

fn rows<T>(
    sql: &Connection,
    query: &str,
    read: impl FnMut(&Row) -> quartzite::rusqlite::Result<T>,
) -> Vec<T> {
    sql.prepare(query).unwrap().query_map([], read).unwrap().map(Result::unwrap).collect()
}

fn texts(sql: &Connection, query: &str) -> Vec<String> {
    rows(sql, query, |row| row.get(0))
}

/// Lets a scheduler that nobody kills do all that is owed.
fn finish(file: &Path, sql: &Connection) {
    let scheduler = scheduler(file);
    scheduler.start().unwrap();
    let unfinished = "SELECT trigger_name || ' ' || trigger_state FROM quartzite_triggers
                      WHERE trigger_state NOT IN ('PAUSED', 'COMPLETE')
                      UNION ALL SELECT 'run ' || run_id FROM quartzite_runs WHERE outcome = 'RUNNING'
                          OR (outcome = 'PENDING' AND job_name = 'errand' AND scheduled_time < 2000000000000)";
    let began = Instant::now();
    while let left @ [_, ..] = texts(sql, unfinished).as_slice() {
        assert!(began.elapsed() < PATIENCE, "these are stuck: {left:?}");
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(scheduler.shutdown(), []);
}

/// Runs that never end must be able to fill the queue, however many were killed in it.
fn check_that_no_slot_has_leaked(file: &Path, sql: &Connection) {
    let scheduler = scheduler(file);
    scheduler.declare_job(Job::new("stuck").handler("work").queue("narrow")).unwrap();
    scheduler.enqueue_all(vec![Enqueue::new("stuck"); MAX_RUNNING + 1]).unwrap();
    scheduler.start().unwrap();
    let going = || texts(sql, "SELECT job_name FROM quartzite_runs WHERE outcome = 'RUNNING'");
    wait_until("every slot is in use", || going().len() >= MAX_RUNNING);
    assert_eq!(going(), ["stuck"; MAX_RUNNING]);
    assert_eq!(scheduler.shutdown(), []);
}

/// Returns whether both limits were reached.
fn check_limits(sql: &Connection) -> bool {
    let spans = |queue: &str| -> Vec<(i64, i64)> {
        let query = format!(
            "SELECT started_time, finished_time FROM quartzite_runs
             WHERE queue = '{queue}' AND started_time IS NOT NULL"
        );
        rows(sql, &query, |row| Ok((row.get(0)?, row.get(1)?)))
    };
    let at_once = most_at_once(&spans("narrow"));
    assert!(at_once <= MAX_RUNNING, "{at_once} runs were going at once");
    let starts = Vec::from_iter(spans("paced").into_iter().map(|(start, _)| start));
    let in_a_second = most_in_window(&starts, 1000);
    assert!(in_a_second <= STARTS_PER_SECOND, "{in_a_second} runs started in a second");
    (at_once, in_a_second) == (MAX_RUNNING, STARTS_PER_SECOND)
}

/// Checks what must hold of the file, whatever was acknowledged.
fn check_file(sql: &Connection) {
    assert_eq!(texts(sql, "PRAGMA integrity_check"), ["ok"]);
    let none = |what: &str, query: &str| assert_eq!(texts(sql, query), [""; 0], "{what}");
    none(
        "a firing has succeeded twice",
        "SELECT coalesce(trigger_name, output) FROM quartzite_runs WHERE outcome = 'SUCCEEDED'
         GROUP BY firing_id, shard HAVING count(*) > 1",
    );
    none(
        "a due time has made two firings",
        "SELECT trigger_name FROM quartzite_runs WHERE trigger_name IS NOT NULL
         GROUP BY trigger_name, scheduled_time HAVING count(DISTINCT firing_id) > 1",
    );
    // The last recovery is given up by design, and `flaky` has a retry to spare.
    none(
        "a shard has neither succeeded nor been held by a pause",
        &format!(
            "SELECT trigger_name FROM quartzite_runs JOIN quartzite_triggers USING (trigger_name)
             GROUP BY firing_id, shard
             HAVING sum(outcome = 'SUCCEEDED' OR (outcome = 'PENDING' AND trigger_state = 'PAUSED')) = 0
                AND sum(outcome = 'LOST') < {MOST_LOSSES}"
        ),
    );
    none(
        "a firing lacks a shard",
        "SELECT trigger_name FROM quartzite_runs WHERE job_name = 'sharded'
         GROUP BY firing_id HAVING count(DISTINCT shard) <> 3",
    );
}

fn check_acknowledgements(sql: &Connection, lines: &[String]) {
    let pairs = "SELECT trigger_name, trigger_state FROM quartzite_triggers";
    let states: BTreeMap<String, String> =
        rows(sql, pairs, |row| Ok((row.get(0)?, row.get(1)?))).into_iter().collect();
    let pairs = "SELECT trigger_name, count(started_time) FROM quartzite_runs
                 WHERE trigger_name IS NOT NULL GROUP BY 1";
    let starts: BTreeMap<String, i64> =
        rows(sql, pairs, |row| Ok((row.get(0)?, row.get(1)?))).into_iter().collect();
    let started = "SELECT CAST(run_id AS TEXT) FROM quartzite_runs WHERE started_time IS NOT NULL";
    let mut unseen = BTreeSet::from_iter(texts(sql, started));
    let state = |name: &str| states.get(name).map(String::as_str);
    let starts = |name: &str| starts.get(name).copied().unwrap_or(0);
    let done = texts(
        sql,
        "SELECT output FROM quartzite_runs WHERE job_name = 'errand' AND outcome = 'SUCCEEDED'",
    );
    let waiting = texts(sql, "SELECT unique_key FROM quartzite_enqueue");
    let count = |tokens: &[String], token: &str| tokens.iter().filter(|one| *one == token).count();

    for line in lines {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["scheduled", name] => {
                let ran = state(name) == Some("COMPLETE") && starts(name) > 0;
                assert!(
                    ran || state(name) == Some("PAUSED"),
                    "{name} never ran: {:?}",
                    state(name)
                );
            }
            ["paused", name, before] => {
                assert_eq!(state(name), Some("PAUSED"), "{name} has lost its pause");
                assert_eq!(starts(name).to_string(), before, "{name} has run past its pause");
            }
            ["reserved", token] => {
                assert_eq!(count(&done, token) + count(&waiting, token), 1, "the runs of {token}");
            }
            ["enqueued", token] => assert_eq!(count(&done, token), 1, "the successes of {token}"),
            ["ran", id] => assert!(unseen.remove(id), "run {id} began twice, or left no record"),
            _ => {}
        }
    }
}

#[test]
fn killed_processes_lose_nothing_that_they_acknowledged() {
    if let Some(part) = child::part() {
        return be_a_child(part.location.as_ref(), &part.name);
    }
    let wanted = setting("QUARTZITE_KILLS").unwrap_or(KILLS);
    let (mut kills, mut lost, mut pauses, mut met_limits) = (0, 0, 0, false);
    // Kills that cut off no run, follow no pause and meet no limit prove little, so it goes on until some have.
    while kills < wanted || lost == 0 || pauses == 0 || !met_limits {
        assert!(
            kills < wanted + 500,
            "{lost} runs lost, {pauses} pauses, limits met: {met_limits}"
        );
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("jobs.db");
        let round = wanted.saturating_sub(kills).clamp(10, KILLS_PER_ROUND);
        let lines = kill_children(&file, round);
        let sql = connect(&file);
        finish(&file, &sql);
        check_file(&sql);
        check_acknowledgements(&sql, &lines);
        met_limits |= check_limits(&sql);
        check_that_no_slot_has_leaked(&file, &sql);
        kills += round;
        lost += texts(&sql, "SELECT outcome FROM quartzite_runs WHERE outcome = 'LOST'").len();
        pauses += lines.iter().filter(|line| line.starts_with("paused")).count();
    }
    println!("{kills} kills cut off {lost} runs; {pauses} pauses held");
}
