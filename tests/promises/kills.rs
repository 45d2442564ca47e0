//! Real processes under load, two at a time on one file, are killed at random moments.
//!
//! Each prints a line for every call that the store has acknowledged, and for every run that its
//! handler begins. `QUARTZITE_KILLS` sets how many are killed.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use quartzite::rusqlite::{Connection, Row};
use quartzite::{Concurrency, Job, JobStore, Scheduler, Trigger};

use crate::setting;

const KILLS: u64 = 20;
/// Each round has a new file, so that checking it stays quick.
const KILLS_PER_ROUND: u64 = 50;
const TEST: &str = "kills::killed_processes_lose_nothing_that_they_acknowledged";
const LOCATION: &str = "QUARTZITE_TEST_LOCATION";
const NAME: &str = "QUARTZITE_TEST_NAME";
/// Long enough that only a hang reaches it.
const PATIENCE: Duration = Duration::from_secs(120);
/// A run and its ten recoveries.
const MOST_LOSSES: i64 = 11;

/// Triggers of these fire once. `flaky` fails at its first attempt.
fn one_shot_jobs() -> [Job; 4] {
    let job = |name: &str| Job::new(name).handler("work");
    [
        job("plain"),
        job("serial").concurrency(Concurrency::PerJob),
        job("sharded").shards(3),
        job("flaky").max_retries(1).retry_delay(Duration::from_millis(5)),
    ]
}

fn scheduler(file: &Path) -> Scheduler {
    let builder = Scheduler::builder(JobStore::open(file).unwrap()).handler("work", |run| {
        println!("ran {}", run.id());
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

/// On a loaded machine a call can time out on the lock. It has then changed nothing.
fn patiently<T>(mut call: impl FnMut() -> quartzite::Result<T>) {
    while let Err(error) = call() {
        assert!(matches!(error, quartzite::Error::Busy), "{error}");
    }
}

fn be_a_child(file: &Path, name: &str) {
    // The input closes if the parent dies, and nothing else would end this process then.
    std::thread::spawn(|| {
        std::io::stdin().lines().for_each(drop);
        std::process::exit(1)
    });
    let (scheduler, sql, jobs) = (scheduler(file), connect(file), one_shot_jobs());
    scheduler.start().unwrap();
    // The test harness may have left a line open.
    println!();
    for round in 0.. {
        let (once, ticker) = (format!("once-{name}-{round}"), format!("ticker-{name}-{round}"));
        let job = &jobs[fastrand::usize(..jobs.len())];
        let trigger = Trigger::new(once.as_str(), "once").unwrap();
        patiently(|| scheduler.schedule(job.clone(), trigger.clone()));
        println!("scheduled {once}");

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

struct Child {
    process: std::process::Child,
    acknowledgements: Receiver<()>,
    output: Option<JoinHandle<Vec<String>>>,
}

impl Child {
    fn spawn(file: &Path, name: u64) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args([TEST, "--exact", "--nocapture"])
            .env(LOCATION, file)
            .env(NAME, name.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut pipe = BufReader::new(process.stdout.take().unwrap());
        let (signal, acknowledgements) = channel();
        let output = std::thread::spawn(move || {
            let (mut lines, mut line) = (Vec::new(), String::new());
            // A line that the kill has cut short acknowledges nothing.
            while pipe.read_line(&mut line).unwrap() > 0 && line.ends_with('\n') {
                if line.starts_with("scheduled") || line.starts_with("paused") {
                    signal.send(()).ok();
                }
                lines.push(std::mem::take(&mut line));
            }
            lines
        });
        Self { process, acknowledgements, output: Some(output) }
    }

    fn wait_for_more(&self, acknowledgements: usize) {
        self.acknowledgements.try_iter().for_each(drop);
        for _ in 0..acknowledgements {
            self.acknowledgements.recv_timeout(PATIENCE).expect("a child has died or hangs");
        }
    }

    /// Returns all that it has printed.
    fn kill(mut self) -> Vec<String> {
        self.process.kill().unwrap();
        let status = self.process.wait().unwrap();
        assert_eq!(status.signal(), Some(9), "a child had ended by itself: {status}");
        self.output.take().unwrap().join().unwrap()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// Kills this many processes, and returns all that they have printed.
fn kill_children(file: &Path, kills: u64) -> Vec<String> {
    let mut children = vec![Child::spawn(file, 0), Child::spawn(file, 1)];
    let mut lines = Vec::new();
    for kill in 0..kills.max(2) {
        let victim = children.swap_remove(fastrand::usize(..children.len()));
        // With none to wait for, the kill may fall while it opens the file or recovers runs.
        victim.wait_for_more(fastrand::usize(..10));
        std::thread::sleep(Duration::from_micros(fastrand::u64(..15_000)));
        lines.extend(victim.kill());
        children.extend((kill + 2 < kills).then(|| Child::spawn(file, kill + 2)));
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
                      UNION ALL SELECT 'run ' || run_id FROM quartzite_runs WHERE outcome = 'RUNNING'";
    let began = Instant::now();
    while let left @ [_, ..] = texts(sql, unfinished).as_slice() {
        assert!(began.elapsed() < PATIENCE, "these are stuck: {left:?}");
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_eq!(scheduler.shutdown(), []);
}

/// Checks what must hold of the file, whatever was acknowledged.
fn check_file(sql: &Connection) {
    assert_eq!(texts(sql, "PRAGMA integrity_check"), ["ok"]);
    let none = |what: &str, query: &str| assert_eq!(texts(sql, query), [""; 0], "{what}");
    none(
        "a firing has succeeded twice",
        "SELECT trigger_name FROM quartzite_runs WHERE outcome = 'SUCCEEDED'
         GROUP BY firing_id, shard HAVING count(*) > 1",
    );
    none(
        "a due time has made two firings",
        "SELECT trigger_name FROM quartzite_runs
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
    let pairs = "SELECT trigger_name, count(started_time) FROM quartzite_runs GROUP BY 1";
    let starts: BTreeMap<String, i64> =
        rows(sql, pairs, |row| Ok((row.get(0)?, row.get(1)?))).into_iter().collect();
    let started = "SELECT CAST(run_id AS TEXT) FROM quartzite_runs WHERE started_time IS NOT NULL";
    let mut unseen = BTreeSet::from_iter(texts(sql, started));
    let state = |name: &str| states.get(name).map(String::as_str);
    let starts = |name: &str| starts.get(name).copied().unwrap_or(0);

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
            ["ran", id] => assert!(unseen.remove(id), "run {id} began twice, or left no record"),
            _ => {}
        }
    }
}

#[test]
fn killed_processes_lose_nothing_that_they_acknowledged() {
    if let (Some(file), Ok(name)) = (std::env::var_os(LOCATION), std::env::var(NAME)) {
        return be_a_child(file.as_ref(), &name);
    }
    let wanted = setting("QUARTZITE_KILLS").unwrap_or(KILLS);
    let (mut kills, mut lost, mut pauses) = (0, 0, 0);
    // Kills that cut off no run and follow no pause prove little, so it goes on until some have.
    while kills < wanted || lost == 0 || pauses == 0 {
        assert!(kills < wanted + 500, "no kill has cut off a run, or no pause was acknowledged");
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("jobs.db");
        let round = wanted.saturating_sub(kills).clamp(10, KILLS_PER_ROUND);
        let lines = kill_children(&file, round);
        let sql = connect(&file);
        finish(&file, &sql);
        check_file(&sql);
        check_acknowledgements(&sql, &lines);
        kills += round;
        lost += texts(&sql, "SELECT outcome FROM quartzite_runs WHERE outcome = 'LOST'").len();
        pauses += lines.iter().filter(|line| line.starts_with("paused")).count();
    }
    println!("{kills} kills cut off {lost} runs; {pauses} pauses held");
}
