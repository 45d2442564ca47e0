//! An edit that reaches many rows is carried out in steps, and holds up no firing.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use parking_lot::Mutex;
use quartzite::chrono::{DateTime, TimeDelta, Utc};
use quartzite::testing::ManualClock;
use quartzite::{Calendar, Clock, Event, IfExists, Job, JobStore, ProblemKind, Trigger};

use crate::support::{Db, World, eventually, secs, t0};

on_every_database!(
    a_mistaken_calendar_holds_up_no_firing,
    triggers_with_large_data_are_reviewed_a_few_at_a_time,
    a_jobs_description_is_edited_without_writing_its_triggers,
    a_job_with_many_pending_runs_is_removed_in_several_transactions,
    many_calendar_rows_cost_one_pass_over_its_triggers,
    a_firing_does_not_read_its_calendars_rows_again,
    a_long_chain_is_checked_once_and_again_when_it_changes,
    the_shards_of_a_firing_share_one_reading_of_their_parameters,
    a_follow_up_that_nobody_works_through_is_a_problem,
);

/// Stores triggers `t0`, `t1` and so on, like a model that has the job `j`.
fn load(world: &World, count: usize, model: Trigger) {
    world.declare_job(Job::new("j").handler("ok")).unwrap();
    let copies = (0..count).map(|i| {
        let mut trigger = model.clone().job("j");
        trigger.key = format!("t{i}").into();
        trigger
    });
    world.store_triggers(copies.collect::<Vec<_>>(), IfExists::Fail).unwrap();
}

fn office_hours() -> Trigger {
    Trigger::new("t", "*/15 9-17 * * *").unwrap()
}

fn with_calendar(db: &Db, count: usize) -> World {
    let world = World::new(db);
    world.store_calendar("off", "22:00-23:00".parse::<Calendar>().unwrap()).unwrap();
    load(&world, count, office_hours().calendar("off"));
    world
}

/// Starts a scheduler with a one-shot due, and waits until `count` triggers have been found faulty.
/// Returns how many had been when the one-shot fired.
fn faults_before_a_firing(db: &Db, count: usize) -> usize {
    let firings = Arc::new(Mutex::new(Vec::new()));
    let heard = firings.clone();
    let world = World::with(db, |builder| {
        builder.listener(move |event| match event {
            Event::TriggerFired { .. } => heard.lock().push(true),
            Event::TriggerError { .. } => heard.lock().push(false),
            _ => {}
        })
    });
    world.add("bystander", "once");
    world.run(0);
    eventually("every event is heard", || firings.lock().len() == count + 1);
    firings.lock().iter().position(|&is_firing| is_firing).unwrap()
}

fn a_mistaken_calendar_holds_up_no_firing(db: &Db) {
    drop(with_calendar(db, 1000));
    db.sql("UPDATE quartzite_calendars SET excludes = '06:00-22:00'");
    assert!(faults_before_a_firing(db, 1000) < 1000);
    assert_eq!(db.count("quartzite_triggers WHERE trigger_state = 'ERROR'"), 1000);
}

fn triggers_with_large_data_are_reviewed_a_few_at_a_time(db: &Db) {
    let data = serde_json::json!({ "text": "x".repeat(1_000_000) });
    load(&World::new(db), 30, office_hours().data(&data).unwrap());
    db.sql("DELETE FROM quartzite_jobs");
    // However fast the machine, a turn stops once it has read 8 MiB.
    assert!(faults_before_a_firing(db, 30) <= 10);
}

const REVISIONS: &str = "SELECT sum(revision) FROM quartzite_triggers";

fn a_jobs_description_is_edited_without_writing_its_triggers(db: &Db) {
    let world = World::new(db);
    load(&world, 1500, office_hours());
    let before = db.value(REVISIONS);
    db.sql("UPDATE quartzite_jobs SET description = 'by SQL'");
    world.edit_job("j", |job| job.description = Some("by the API".into())).unwrap();
    world.run(0);
    assert_eq!(db.value(REVISIONS), before);

    db.sql("UPDATE quartzite_jobs SET handler = 'fail'");
    assert_eq!(db.value(REVISIONS), before);
    world.run(0);
    assert_eq!(db.count("quartzite_triggers WHERE job_handler = 'fail'"), 1500);
}

/// Goes on by a millisecond at each reading, so that each transaction has a time of its own.
struct Ticking(AtomicI64);

impl Clock for Ticking {
    fn now(&self) -> DateTime<Utc> {
        t0() + TimeDelta::milliseconds(self.0.fetch_add(1, Ordering::Relaxed))
    }
}

fn a_job_with_many_pending_runs_is_removed_in_several_transactions(db: &Db) {
    let store = JobStore::options().clock(Ticking(0.into())).open(&db.location).unwrap();
    store.declare_job(Job::new("j")).unwrap();
    let data = serde_json::json!({ "text": "x".repeat(1_000_000) });
    for _ in 0..30 {
        store.fire_job_with("j", &data).unwrap();
    }
    assert!(store.remove_job("j").unwrap());
    assert_eq!(db.outcomes("j"), ["CANCELLED"; 30]);
    assert!(db.rows("SELECT DISTINCT finished_time FROM quartzite_runs").len() >= 3);
}

fn many_calendar_rows_cost_one_pass_over_its_triggers(db: &Db) {
    let world = with_calendar(db, 50);
    let writes = || db.value(REVISIONS).parse::<i64>().unwrap();
    let before = writes();
    let days = (3..31).map(|day| format!("('off', '2031-03-{day:02}')")).collect::<Vec<_>>();
    db.sql(&format!(
        "INSERT INTO quartzite_calendars (calendar_name, excludes) VALUES {}",
        days.join(", ")
    ));
    assert_eq!(writes(), before);
    world.run(0);
    assert_eq!(writes(), before + 50);
    assert_eq!(world.next("t49"), Some(28 * 86_400 + 9 * 3600));
}

fn a_firing_does_not_read_its_calendars_rows_again(db: &Db) {
    let world = with_calendar(db, 1);
    world.run(9 * 3600);
    // The rows are spoilt as the store itself would write them, which leaves their version alone.
    let spoil = "UPDATE quartzite_calendars SET excludes = 'nonsense'";
    db.sql(&match db.location.starts_with("postgres:") {
        true => format!("BEGIN; SET LOCAL quartzite.own = on; {spoil}; COMMIT"),
        false => format!(
            "BEGIN; INSERT INTO quartzite_meta (name, value) VALUES ('own', ''); {spoil};
             DELETE FROM quartzite_meta WHERE name = 'own'; COMMIT"
        ),
    });
    world.run(1800);
    assert_eq!(world.starts("t0").len(), 3);
    db.sql("UPDATE quartzite_calendars SET excludes = 'more nonsense'");
    world.run(0);
    assert_eq!(db.state("t0"), "ERROR");
}

fn a_long_chain_is_checked_once_and_again_when_it_changes(db: &Db) {
    let world = World::new(db);
    let links = (0..100).map(|i| format!("('j{i}', 'ok', 'j{}')", i + 1)).collect::<Vec<_>>();
    db.sql(&format!(
        "INSERT INTO quartzite_jobs (job_name, handler, on_success) VALUES {}, ('j100', 'ok', NULL);
         INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('t', 'j50', 'every 1h')",
        links.join(", ")
    ));
    world.run(0);
    assert_eq!(db.count("quartzite_jobs WHERE is_acyclic = 1"), 100);
    assert_eq!(db.count("quartzite_runs WHERE outcome = 'SUCCEEDED'"), 51);

    db.sql("UPDATE quartzite_jobs SET on_failure = 'j20' WHERE job_name = 'j80'");
    world.run(0);
    assert_eq!(db.count("quartzite_jobs WHERE is_acyclic = 1"), 100 - 61);
    assert!(db.cell("t", "error").contains("cycle"));
    db.sql("UPDATE quartzite_jobs SET on_failure = NULL");
    world.run(0);
    assert_eq!(db.state("t"), "WAITING");
}

fn the_shards_of_a_firing_share_one_reading_of_their_parameters(db: &Db) {
    // The runs are kept, so that no two readings can have the same address.
    let runs = Arc::new(Mutex::new(Vec::new()));
    let kept = runs.clone();
    let world = World::with(db, |builder| {
        builder.workers(4).handler("wide", move |run| {
            kept.lock().push(run.clone());
            Ok(())
        })
    });
    for letter in ['a', 'b'] {
        let parameters: Vec<_> = (0..100).map(|i| format!("{i}={letter}{i}")).collect();
        let job = Job::new("wide").shards(100).shard_parameters(parameters.join(","));
        world.store_job(job, IfExists::Replace).unwrap();
        world.fire_job("wide").unwrap();
        world.run(0);
        let runs: Vec<quartzite::Run> = std::mem::take(&mut runs.lock());
        assert_eq!(runs.len(), 100);
        for run in &runs {
            assert_eq!(run.shard_parameter().unwrap(), format!("{letter}{}", run.shard()));
        }
        let readings: HashSet<_> = runs.iter().map(|run| std::ptr::from_ref(run.job())).collect();
        assert_eq!(readings.len(), 1);
    }
}

fn a_follow_up_that_nobody_works_through_is_a_problem(db: &Db) {
    let world = with_calendar(db, 1);
    // SQL stamps an edit with the real time, so this handle's clock is set from that.
    let later = ManualClock::new(db.open().now() + secs(600));
    let observer = JobStore::options().clock(later).open(&db.location).unwrap();
    let waits = || {
        let problems = observer.health().unwrap().problems;
        problems.iter().any(|problem| problem.kind == ProblemKind::WaitingEdits)
    };
    for edit in [
        "UPDATE quartzite_calendars SET excludes = 'SUN'",
        "UPDATE quartzite_jobs SET handler = 'fail'",
    ] {
        assert!(!waits());
        db.sql(edit);
        assert!(waits(), "{edit}");
        world.shutdown();
        World::new(db).run(0);
    }
    assert!(!waits());
}

#[cfg(feature = "postgres")]
mod on_a_server {
    use quartzite::postgres::{Client, NoTls};
    use quartzite::{Job, Scope};

    use super::with_calendar;
    use crate::support::{Db, World, eventually};

    on_postgres!(
        a_follow_up_passes_over_locked_rows_and_comes_back_to_them,
        each_commit_of_one_message_gives_a_calendar_a_new_version,
        every_table_can_be_published,
        an_open_insert_holds_up_no_pause_by_sql,
    );

    fn a_follow_up_passes_over_locked_rows_and_comes_back_to_them(db: &Db) {
        let world = with_calendar(db, 800);
        world.add("other", "0 9 * * *");
        world.run(0);
        let mut app = Client::connect(&db.location, NoTls).unwrap();
        let mut tx = app.transaction().unwrap();
        tx.batch_execute("SELECT FROM quartzite_triggers WHERE job_name = 'j' AND trigger_name <> 't799' FOR UPDATE").unwrap();
        db.sql("UPDATE quartzite_jobs SET handler = 'fail' WHERE job_name = 'j'");
        eventually("the free row follows", || db.cell("t799", "job_handler") == "fail");
        db.sql("DELETE FROM quartzite_jobs WHERE job_name = 'ok'");
        eventually("a later edit is not kept waiting", || db.state("other") == "ERROR");

        // A rollback tells nobody.
        tx.rollback().unwrap();
        eventually("the other rows follow", || {
            world.clock.jump(std::time::Duration::from_millis(100));
            db.count("quartzite_triggers WHERE job_handler = 'fail'") == 800
        });
        eventually("nothing is left", || db.count("quartzite_follow_ups") == 0);
    }

    fn each_commit_of_one_message_gives_a_calendar_a_new_version(db: &Db) {
        db.open();
        let add = "INSERT INTO quartzite_calendars (calendar_name, excludes) VALUES";
        let version = "SELECT version FROM quartzite_calendar_versions";
        let seen = db.rows(&format!(
            "BEGIN; {add} ('off', 'SAT'); COMMIT; {version}; {add} ('off', 'SUN'); {version}"
        ));
        assert_ne!(seen[0], seen[1]);
    }

    fn every_table_can_be_published(db: &Db) {
        let world = with_calendar(db, 1);
        db.sql("CREATE PUBLICATION everything FOR ALL TABLES");
        let unidentified = "SELECT relname FROM pg_class c WHERE relkind = 'r' AND relname LIKE 'quartzite%' AND relreplident = 'd'
                            AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)";
        assert_eq!(db.rows(unidentified), [""; 0]);
        world.pause(Scope::trigger_group("DEFAULT")).unwrap();
        db.sql(
            "DELETE FROM quartzite_pauses; UPDATE quartzite_calendars SET excludes = '09:00-09:10'",
        );
        world.run(9 * 3600 + 900);
        assert_eq!(world.starts("t0"), [9 * 3600 + 900]);
    }

    fn an_open_insert_holds_up_no_pause_by_sql(db: &Db) {
        let world = World::new(db);
        world.declare_job(Job::new("ok")).unwrap();
        let mut app = Client::connect(&db.location, NoTls).unwrap();
        let mut tx = app.transaction().unwrap();
        tx.batch_execute("INSERT INTO quartzite_triggers (trigger_name, trigger_group, job_name, schedule) VALUES ('t', 'a', 'ok', 'once')").unwrap();
        db.sql("SET lock_timeout = '5s'; INSERT INTO quartzite_pauses (scope, name) VALUES ('trigger_group', 'b')");
        tx.commit().unwrap();
        world.run(0);
        assert_eq!(db.outcomes("ok"), ["SUCCEEDED"]);
    }
}
