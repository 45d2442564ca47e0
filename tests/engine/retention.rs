//! What pruning keeps: under each bound, and under a wrong clock.

use quartzite::testing::ManualClock;
use quartzite::{IfExists, Job, JobStore, Outcome, RunQuery, StoreOptions, Trigger};

use crate::support::{Db, World, eventually, secs, t0};

on_every_database!(
    the_history_is_bounded_in_bytes_and_successes_go_first,
    a_job_that_keeps_failing_leaves_room_for_successes,
    a_protected_run_keeps_its_row_and_the_end_of_its_output,
    failures_outlast_successes_but_are_bounded_too,
    pruning_by_hand_corrects_the_size_after_runs_were_deleted_by_sql,
    a_temporary_job_goes_with_its_one_shot_unless_something_else_needs_it,
    a_clock_that_is_a_year_ahead_for_minutes_erases_no_history,
    starting_under_a_clock_that_is_a_year_ahead_erases_no_history,
    a_clock_that_is_years_behind_erases_no_history_and_moves_no_counts,
    runs_stamped_in_the_future_neither_block_pruning_nor_stay,
    a_store_that_was_idle_for_two_months_is_pruned_an_hour_later,
    pruning_goes_on_past_many_protected_runs,
    one_step_of_pruning_deletes_only_a_few_megabytes,
    compacting_gives_space_back_beside_a_running_scheduler,
);

const HOUR: u64 = 3600;
const DAY: u64 = 24 * HOUR;

/// Its handler `wordy` leaves 10,000 bytes that hardly compress, and fails if its data is true.
fn wordy_world(db: &Db, options: StoreOptions) -> World {
    let world = World::on(db, ManualClock::new(t0()), options, |builder| {
        builder.handler("wordy", |run| {
            let text: String = std::iter::repeat_with(fastrand::alphanumeric).take(9997).collect();
            run.set_output(text + "end");
            if run.data()? { Err("no".into()) } else { Ok(()) }
        })
    });
    for (name, fails) in [("good", false), ("bad", true)] {
        world.declare_job(Job::new(name).handler("wordy").data(&fails).unwrap()).unwrap();
    }
    world
}

/// Fires a job by hand, once in two seconds.
fn fire(world: &World, job: &str, times: usize) {
    for _ in 0..times {
        world.fire_job(job).unwrap();
        world.run(2);
    }
}

fn runs_of(db: &Db, job: &str) -> usize {
    db.count(&format!("quartzite_runs WHERE job_name = '{job}'"))
}

/// Lets the scheduler prune until this holds, with the clock standing still.
#[track_caller]
fn settle(world: &World, what: &str, mut done: impl FnMut() -> bool) {
    eventually(what, || {
        world.run(0);
        done()
    });
}

/// Adds runs of the job `old` that ended at `t0`. `t` is each trigger, and `n` counts from 1.
fn insert_runs(db: &Db, count: usize, first_id: &str, trigger_and_output: &str, join: &str) {
    let ended = World::millis(0);
    db.sql(&format!(
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {count})
         INSERT INTO quartzite_finished_runs (run_id, firing_id, job_group, job_name, ordinal, shard, shards, attempt,
             scheduled_time, due_time, started_time, finished_time, outcome, trigger_id, output)
         SELECT {first_id} + n, {first_id} + n, 'DEFAULT', 'old', 1, 0, 1, 1, {ended}, {ended}, {ended}, {ended}, 'SUCCEEDED',
             {trigger_and_output} FROM numbers {join}"
    ));
}

fn the_history_is_bounded_in_bytes_and_successes_go_first(db: &Db) {
    let world = wordy_world(db, JobStore::options().keep_bytes(105_000));
    fire(&world, "bad", 1);
    fire(&world, "good", 30);
    settle(&world, "nine successes are left", || runs_of(db, "good") <= 9);
    let ids: Vec<i64> = world.history(RunQuery::new()).iter().map(|run| run.run_id.0).collect();
    assert_eq!(ids, [1].into_iter().chain(23..=31).collect::<Vec<_>>());
}

fn a_job_that_keeps_failing_leaves_room_for_successes(db: &Db) {
    let world = wordy_world(db, JobStore::options().keep_bytes(105_000));
    fire(&world, "bad", 15);
    fire(&world, "good", 5);
    world.prune().unwrap();
    assert_eq!((runs_of(db, "bad"), runs_of(db, "good")), (8, 2));
}

fn a_protected_run_keeps_its_row_and_the_end_of_its_output(db: &Db) {
    let world = wordy_world(db, JobStore::options().keep_bytes(50_000));
    world.add_for(Job::new("good").handler("wordy").data(&false).unwrap(), "yearly", "every 365d");
    world.run(2);
    fire(&world, "good", 10);
    world.prune().unwrap();
    let output = world.history(RunQuery::new().trigger("yearly")).remove(0).output.unwrap();
    assert!(output.starts_with('…') && output.ends_with("end"), "{output}");
    assert_eq!((output.len(), runs_of(db, "good")), (1003, 5));
    assert_eq!(db.value("SELECT sum(other_bytes) FROM quartzite_history_size"), "41003");
}

fn failures_outlast_successes_but_are_bounded_too(db: &Db) {
    let world = wordy_world(db, JobStore::options().keep_runs(10));
    fire(&world, "bad", 1);
    fire(&world, "good", 20);
    world.prune().unwrap();
    assert_eq!((runs_of(db, "bad"), runs_of(db, "good")), (1, 10));
    fire(&world, "bad", 15);
    world.prune().unwrap();
    assert_eq!((runs_of(db, "bad"), runs_of(db, "good")), (10, 0));
}

fn pruning_by_hand_corrects_the_size_after_runs_were_deleted_by_sql(db: &Db) {
    let world = wordy_world(db, JobStore::options().keep_bytes(55_000));
    fire(&world, "good", 5);
    db.sql("DELETE FROM quartzite_finished_runs WHERE run_id < 5");
    world.prune().unwrap();
    fire(&world, "good", 4);
    assert_eq!(runs_of(db, "good"), 5);
}

fn a_temporary_job_goes_with_its_one_shot_unless_something_else_needs_it(db: &Db) {
    let world = World::new(db);
    for name in ["alone", "chained", "durable", "shared"] {
        let job = Job::new(name).handler("ok");
        world.schedule(job, Trigger::once(name, t0() + secs(1))).unwrap();
        if name != "durable" {
            world.transaction(|changes| changes.make_job_temporary(name)).unwrap();
        }
    }
    world.store_job(Job::new("parent").on_success("chained"), IfExists::Fail).unwrap();
    let later = Trigger::once("later", t0() + secs(900 * DAY)).job("shared");
    world.store_trigger(later, IfExists::Fail).unwrap();
    world.run(29 * DAY);
    world.prune().unwrap();
    assert_eq!(db.count("quartzite_jobs"), 5);
    world.run(2 * DAY);
    world.prune().unwrap();
    assert_eq!(db.rows("SELECT trigger_name FROM quartzite_triggers"), ["later"]);
    assert_eq!(
        db.rows("SELECT job_name FROM quartzite_jobs ORDER BY 1"),
        ["chained", "durable", "parent", "shared"]
    );
}

/// A world with ten runs of the job `early`, and a job `ok`.
fn world_with_history(db: &Db) -> World {
    let world = World::new(db);
    world.declare_job(Job::new("early").handler("ok")).unwrap();
    world.declare_job(Job::new("ok")).unwrap();
    fire(&world, "early", 10);
    world
}

fn a_clock_that_is_a_year_ahead_for_minutes_erases_no_history(db: &Db) {
    let world = world_with_history(db);
    world.clock.jump(secs(365 * DAY));
    for _ in 0..3 {
        fire(&world, "ok", 1);
        world.run(300);
    }
    world.clock.set(t0() + secs(1000));
    world.run(2 * HOUR);
    assert_eq!((runs_of(db, "early"), runs_of(db, "ok")), (10, 3));
    let counts = world.outcome_counts(t0()).unwrap();
    assert!(counts.iter().all(|count| count.hour <= world.now()), "{counts:?}");
    assert_eq!(counts.iter().map(|count| count.runs).sum::<u64>(), 13);
}

fn starting_under_a_clock_that_is_a_year_ahead_erases_no_history(db: &Db) {
    let mut world = world_with_history(db);
    // A store from before this note was kept has only its history to go by.
    db.sql("DELETE FROM quartzite_meta WHERE name = 'trusted time'");
    for down in [365 * DAY, 60] {
        world = world.restart(db, secs(down));
        fire(&world, "ok", 2);
        world.run(600);
        assert_eq!(runs_of(db, "early"), 10);
    }
}

fn a_clock_that_is_years_behind_erases_no_history_and_moves_no_counts(db: &Db) {
    let world = world_with_history(db);
    world.clock.set(t0() - secs(3650 * DAY));
    fire(&world, "ok", 2);
    world.run(600);
    world.clock.set(t0() + secs(1000));
    world.run(600);
    assert_eq!(runs_of(db, "early"), 10);
    assert_eq!(world.outcome_counts(t0()).unwrap()[0].runs, 10);
}

fn runs_stamped_in_the_future_neither_block_pruning_nor_stay(db: &Db) {
    let world = world_with_history(db);
    world.declare_job(Job::new("ahead").handler("ok").shards(200)).unwrap();
    world.declare_job(Job::new("after").handler("ok").shards(500)).unwrap();
    world.clock.jump(secs(365 * DAY));
    fire(&world, "ahead", 1);
    world.clock.set(t0() + secs(1000));
    fire(&world, "after", 1);
    world.run(29 * DAY);
    world.run(HOUR);
    assert_eq!(db.count("quartzite_runs"), 710);
    world.run(2 * DAY);
    world.run(HOUR);
    settle(&world, "all are pruned", || db.count("quartzite_runs") == 0);
}

fn a_store_that_was_idle_for_two_months_is_pruned_an_hour_later(db: &Db) {
    let world = world_with_history(db).restart(db, secs(60 * DAY));
    world.run(0);
    assert_eq!(runs_of(db, "early"), 10);
    world.run(HOUR);
    settle(&world, "they are pruned", || runs_of(db, "early") == 0);
}

fn pruning_goes_on_past_many_protected_runs(db: &Db) {
    let world = World::new(db);
    world.add("yearly", "@yearly");
    insert_runs(db, 20_000, "0", "t.trigger_id, NULL", ", quartzite_triggers t");
    insert_runs(db, 100, "20000", "NULL, NULL", "");
    world.run(31 * DAY);
    world.run(HOUR);
    settle(&world, "only the protected runs are left", || runs_of(db, "old") == 20_000);
    assert_eq!(db.count("quartzite_finished_runs WHERE trigger_id IS NULL"), 0);
}

/// A clock that counts the finished runs whenever it is read, which is as each transaction begins.
struct CountingClock(Db, std::sync::mpsc::Sender<usize>);

impl quartzite::Clock for CountingClock {
    fn now(&self) -> quartzite::chrono::DateTime<quartzite::chrono::Utc> {
        self.1.send(self.0.count("quartzite_finished_runs")).unwrap();
        t0() + secs(31 * DAY)
    }
}

fn one_step_of_pruning_deletes_only_a_few_megabytes(db: &Db) {
    drop(db.open());
    insert_runs(db, 600, "0", &format!("NULL, '{}'", "x".repeat(65_536)), "");
    let (sender, counts) = std::sync::mpsc::channel();
    let clock = CountingClock(db.moved_to(db.location.clone()), sender);
    let store = JobStore::options().clock(clock).open(&db.location).unwrap();
    assert_eq!(store.prune().unwrap(), 600);
    let counts: Vec<usize> = counts.try_iter().chain([0]).collect();
    // The budget of 8 MiB, and the stretch of 2 MiB that ends it.
    assert!(counts.windows(2).all(|pair| pair[0] - pair[1] <= 160), "{counts:?}");
}

fn compacting_gives_space_back_beside_a_running_scheduler(db: &Db) {
    let world = wordy_world(db, JobStore::options());
    let many = Job::new("many").handler("wordy").data(&false).unwrap().shards(300);
    world.declare_job(many).unwrap();
    fire(&world, "many", 1);
    world.add("tick", "every 1s");
    let operator = JobStore::options().keep_bytes(100_000).clock(world.clock.clone());
    let operator = operator.open(&db.location).unwrap();
    operator.prune().unwrap();
    let freed = std::thread::scope(|scope| {
        let compacting = scope.spawn(|| operator.compact().unwrap());
        world.run(20);
        compacting.join().unwrap()
    });
    assert!(freed > 2_000_000, "{freed}");
    assert_eq!(world.scheduled("tick", Outcome::Succeeded), (2..=22).collect::<Vec<_>>());
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn a_search_by_time_and_a_health_check_read_no_whole_table_on_postgres() {
    let db = &Db::postgres("retention::reads");
    drop(db.open());
    insert_runs(db, 50_000, "0", "NULL, NULL", "");
    db.sql(&format!(
        "UPDATE quartzite_finished_runs SET started_time = {} WHERE run_id > 49997;
         INSERT INTO quartzite_jobs (job_name) VALUES ('ok');
         SET quartzite.own = on;
         INSERT INTO quartzite_triggers (trigger_name, job_name, job_handler, schedule, start_time, next_fire_time)
         SELECT n, 'ok', 'ok', '@daily', 0, {} FROM generate_series(1, 50000) n",
        World::millis(100),
        World::millis(900)
    ));
    // With no statistics on the times, the planner would read back from the newest run.
    db.sql("VACUUM");
    let rows_read = || {
        db.sql("SELECT pg_stat_force_next_flush()");
        let sql = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables
                   WHERE relname IN ('quartzite_finished_runs', 'quartzite_triggers')";
        db.value(sql).parse::<u64>().unwrap()
    };
    let before = rows_read();
    let store = JobStore::options().clock(ManualClock::new(t0())).open(&db.location).unwrap();
    assert_eq!(store.runs(&RunQuery::new().since(t0() + secs(50))).unwrap().len(), 3);
    assert_eq!(store.health().unwrap().triggers.values().sum::<u64>(), 50_000);
    // A connection reports what it has read when it closes.
    drop(store);
    let others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()";
    eventually("it has reported", || db.count(others) == 0 && rows_read() > before);
    let read = rows_read() - before;
    assert!(read < 15_000, "{read} rows were read");
}

#[test]
#[ignore = "needs a folder on a file system of a few megabytes, named by QUARTZITE_SMALL_DISK"]
fn lowering_the_retention_gets_a_store_going_that_has_filled_its_disk() {
    let _alone = crate::support::SMALL_DISK.lock();
    let folder = tempfile::tempdir_in(std::env::var("QUARTZITE_SMALL_DISK").unwrap()).unwrap();
    let db = &Db::sqlite("").moved_to(folder.path().join("jobs.db").display().to_string());
    let start = |options: StoreOptions| {
        let builder = quartzite::Scheduler::builder(options.open(&db.location).unwrap())
            .shutdown(quartzite::Shutdown::new().deadline(secs(1)))
            .handler("wordy", |run| {
                run.set_output("x".repeat(60_000));
                Ok(())
            });
        let scheduler = builder.build().unwrap();
        scheduler.declare(Job::new("wordy"), Trigger::new("t", "every 5ms").unwrap()).unwrap();
        scheduler.start().unwrap();
        scheduler
    };
    let last_run = || db.value("SELECT max(run_id) FROM quartzite_runs").parse::<u64>().unwrap();
    let filling = start(JobStore::options());
    eventually("the disk is full", || {
        filling.health().unwrap().last_error.is_some_and(|error| error.message.contains("full"))
    });
    let stuck_at = last_run();
    let operator = JobStore::options().keep_bytes(500_000).open(&db.location).unwrap();
    operator.prune().unwrap();
    eventually("firing goes on", || last_run() > stuck_at + 20);
    filling.shutdown();
    operator.prune().unwrap();
    operator.compact().unwrap();
    assert!(std::fs::metadata(&db.location).unwrap().len() < 1_000_000);

    let filling = start(JobStore::options().keep_bytes(u64::MAX));
    eventually("the disk is full again", || filling.health().unwrap().last_error.is_some());
    let stuck_at = last_run();
    let _lowered = start(JobStore::options().keep_runs(10));
    eventually("a scheduler has made room", || last_run() > stuck_at + 20);
}
