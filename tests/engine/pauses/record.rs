//! The record of changes.

use quartzite::testing::ManualClock;
use quartzite::{ChangeQuery, Changes, IfExists, Job, JobStore, Pause, Scope, Trigger};

use super::routes::{record, role, trigger, world_that_keeps_its_record};
use crate::support::{Db, World, secs, t0};

on_every_database!(
    each_call_is_recorded_once_with_no_job_data,
    each_call_in_the_applications_transaction_is_recorded_once_if_it_commits,
    each_statement_is_recorded_once_for_each_row_that_it_changes,
    ordinary_work_is_not_recorded,
    the_record_is_read_only,
    the_record_is_pruned_like_the_history,
);

fn change_everything(changes: &mut Changes<'_, '_>) -> quartzite::Result<()> {
    changes.schedule(Job::new("ok"), Trigger::new("t", "@yearly")?)?;
    changes.pause(Pause::new(trigger("t")).reason("a bug").until(t0() + secs(60)))?;
    changes.pause(Scope::All)?;
    changes.pause(Scope::All)?;
    changes.edit_trigger("t", |trigger| {
        (trigger.priority, trigger.data) = (7, Some("\"secret\"".into()))
    })?;
    changes.edit_job("ok", |job| (job.max_retries, job.data) = (2, Some("\"secret\"".into())))?;
    changes.store_calendar("c", "SUN".parse().unwrap())?;
    changes.remove_calendar("c")?;
    changes.resume(Scope::All)?;
    changes.resume_trigger("t")?;
    changes.fire_trigger("t")?;
    changes.remove_job("ok").map(drop)
}

#[track_caller]
fn assert_everything_is_recorded(db: &Db) {
    let firing = db.value("SELECT firing_id FROM quartzite_runs");
    assert_eq!(
        record(db),
        [
            "pause|trigger t|reason: a bug; until: 2031-03-03 00:01:00",
            "pause|all triggers|",
            "pause|all triggers|",
            "edit|trigger t|priority: 5 -> 7; job_data changed",
            "edit|job ok|job_data changed; max_retries: 0 -> 2",
            "edit|calendar c|added: SUN",
            "edit|calendar c|removed: SUN",
            "resume|all triggers|",
            "resume|trigger t|",
            &format!("fire|trigger t|firing {firing}"),
            "remove|trigger t|",
            "remove|job ok|",
        ]
    );
    assert_eq!(db.rows("SELECT DISTINCT actor, source FROM quartzite_changes"), ["ops|api"]);
}

fn each_call_is_recorded_once_with_no_job_data(db: &Db) {
    let world = World::new(db);
    world.acting_as("ops").transaction(change_everything).unwrap();
    world.run(100);
    assert_everything_is_recorded(db);

    world.declare_job(World::sleeper("slow", 60)).unwrap();
    world.fire_job_with("slow", &99).unwrap();
    world.run(1);
    world.interrupt_job("slow").unwrap();
    world.run(1);
    let about = world.changes(&ChangeQuery::new().about([Scope::Job("slow".into())])).unwrap();
    assert_eq!(
        Vec::from_iter(about.iter().map(|change| change.action.to_string())),
        ["interrupt", "fire"]
    );
}

fn each_call_in_the_applications_transaction_is_recorded_once_if_it_commits(db: &Db) {
    let world = world_that_keeps_its_record(db);
    let store = world.acting_as("ops");
    for end in ["ROLLBACK", "COMMIT"] {
        assert_eq!(db.count("quartzite_changes"), 0);
        if role(db).is_none() {
            let app = db.connect();
            app.execute_batch("BEGIN IMMEDIATE").unwrap();
            store.within(&app, change_everything).unwrap();
            app.execute_batch(end).unwrap();
        }
        #[cfg(feature = "postgres")]
        if role(db).is_some() {
            use quartzite::postgres::{Client, NoTls};
            let mut app = Client::connect(&db.location, NoTls).unwrap();
            let mut tx = app.transaction().unwrap();
            store.within_postgres(&mut tx, change_everything).unwrap();
            if end == "COMMIT" { tx.commit() } else { tx.rollback() }.unwrap();
        }
    }
    world.run(100);
    assert_everything_is_recorded(db);
}

fn each_statement_is_recorded_once_for_each_row_that_it_changes(db: &Db) {
    let world = world_that_keeps_its_record(db);
    world.add("a", "@yearly");
    world.add("b", "@yearly");
    for (statement, entries) in [
        (
            "SET trigger_state = ' paused', priority = 6 WHERE trigger_name = 'a'",
            &["edit|trigger a|priority: 5 -> 6", "pause|trigger a|"][..],
        ),
        ("SET trigger_state = 'PAUSED'", &["pause|trigger b|"]),
        ("SET trigger_state = 'BLOCKED', schedule = schedule, job_name = ' ok '", &[]),
        (
            "SET job_data = '\"secret\"' WHERE trigger_name = 'b'",
            &["edit|trigger b|job_data changed"],
        ),
        ("SET trigger_state = 'waiting'", &["resume|trigger a|", "resume|trigger b|"]),
        ("SET trigger_state = 'WAITING'", &[]),
    ] {
        let before = record(db).len();
        db.sql(&format!("UPDATE quartzite_triggers {statement}"));
        world.run(1);
        let mut new = record(db).split_off(before);
        new.sort();
        assert_eq!(new, entries, "{statement}");
    }
}

#[test]
fn a_row_that_replace_displaces_is_recorded_as_removed() {
    let db = &Db::sqlite("");
    let world = World::new(db);
    world.add("t", "@yearly");
    for recursive in ["OFF", "ON"] {
        let before = record(db).len();
        for (verb, name) in
            [("IGNORE", "t"), ("REPLACE", recursive), ("REPLACE", "t"), ("IGNORE", "t")]
        {
            db.sql(&format!(
                "PRAGMA recursive_triggers = {recursive};
                 INSERT OR {verb} INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('{name}', 'ok', '@daily');
                 INSERT OR {verb} INTO quartzite_jobs (job_name) VALUES ('{}')",
                if name == "t" { "ok" } else { name }
            ));
        }
        assert_eq!(record(db)[before..], ["remove|trigger t|", "remove|job ok|"]);
    }
}

fn ordinary_work_is_not_recorded(db: &Db) {
    let world = world_that_keeps_its_record(db);
    for _ in 0..2 {
        world.add_for(Job::new("fail").max_retries(1), "declared", "every 10s");
        world
            .store_trigger(Trigger::new("stored", "@daily").unwrap().job("fail"), IfExists::Replace)
            .unwrap();
    }
    world.schedule(Job::new("ok"), Trigger::once("scheduled", t0())).unwrap();
    db.sql("INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('inserted', 'ok', 'once')");
    world.run(60);
    assert!(db.count("quartzite_runs") > 10);
    assert_eq!(record(db), [""; 0]);
}

fn the_record_is_read_only(db: &Db) {
    db.open().pause(Scope::All).unwrap();
    for statement in [
        "DELETE FROM quartzite_changes",
        "UPDATE quartzite_changes SET actor = 'another'",
        "INSERT INTO quartzite_changes (change_time, source, action) VALUES (0, 'sql', 'pause')",
    ] {
        crate::support::assert_fails(db.try_sql(statement), "view");
    }
    assert_eq!(record(db), ["pause|all triggers|"]);
}

fn the_record_is_pruned_like_the_history(db: &Db) {
    let options = JobStore::options().keep_history(secs(3600)).keep_runs(10);
    let world = World::on(db, ManualClock::new(t0()), options, |builder| builder);
    world.add("t", "every 10m");
    for group in 0..15 {
        world.pause(Scope::trigger_group(group.to_string())).unwrap();
    }
    world.run(1800);
    assert_eq!((record(db).len(), record(db)[0].as_str()), (10, "pause|trigger group 5|"));
    // In steps, since pruning doubts a clock that leaps.
    (0..4).for_each(|_| world.run(1800));
    assert_eq!((record(db).len(), db.count("quartzite_pauses")), (0, 15));
}
