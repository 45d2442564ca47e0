//! On PostgreSQL, other people's transactions beside the store's.

use quartzite::postgres::{Client, IsolationLevel, NoTls};
use quartzite::{Fired, Job, JobStore, Scope, Trigger, TriggerStatus};

use crate::support::{Db, World, assert_fails, eventually, once, secs, t0};

on_postgres!(
    a_group_pause_catches_triggers_that_are_being_added,
    a_pause_that_is_not_yet_committed_holds_its_row_and_no_other,
    changes_in_the_applications_transaction_share_its_fate,
    a_row_that_stays_locked_holds_up_only_its_own_runs,
    a_trigger_that_is_added_during_a_calendars_edit_follows_it,
    a_standing_pause_that_is_not_yet_committed_holds_only_chained_runs,
    an_old_snapshot_lets_no_trigger_escape_a_standing_pause,
    a_locked_trigger_holds_up_the_recovery_of_only_its_own_runs,
    truncate_is_refused,
);

const WAITING_FOR_A_LOCK: &str =
    "pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";

fn a_group_pause_catches_triggers_that_are_being_added(db: &Db) {
    let store = db.open();
    store.declare_job(Job::new("j")).unwrap();
    let mut app = Client::connect(&db.location, NoTls).unwrap();
    for group in ["by_sql", "by_api"] {
        let mut tx = app.transaction().unwrap();
        match group {
            "by_sql" => tx.batch_execute("INSERT INTO quartzite_triggers (trigger_name, trigger_group, job_name, schedule) VALUES ('by_sql', 'by_sql', 'j', 'once')").unwrap(),
            _ => store.within_postgres(&mut tx, |changes| changes.schedule(Job::new("j"), Trigger::once((group, group), t0()))).unwrap(),
        }
        // The open transaction does not hold the pause up.
        store.pause(Scope::trigger_group(group)).unwrap();
        tx.commit().unwrap();
        assert_eq!(store.trigger_status((group, group)).unwrap(), TriggerStatus::Paused);
    }
    assert_eq!(db.rows("SELECT trigger_state FROM quartzite_overview"), ["PAUSED"; 2]);
    World::with(db, |builder| builder.handler("j", |_| Ok(()))).run(60);
    assert_eq!(db.rows("SELECT trigger_state FROM quartzite_triggers"), ["PAUSED"; 2]);
    assert_eq!(db.count("quartzite_runs"), 0);
}

fn a_pause_that_is_not_yet_committed_holds_its_row_and_no_other(db: &Db) {
    let world = World::new(db);
    world.add("held", "once");
    world.add("free", "once");
    let mut operator = Client::connect(&db.location, NoTls).unwrap();
    operator.batch_execute("BEGIN; UPDATE quartzite_triggers SET trigger_state = 'PAUSED' WHERE trigger_name = 'held'").unwrap();
    world.start().unwrap();
    eventually("the other has fired", || db.state("free") == "COMPLETE");
    operator.batch_execute("COMMIT").unwrap();
    world.run(60);
    assert_eq!(world.starts("held"), [0; 0]);
}

fn changes_in_the_applications_transaction_share_its_fate(db: &Db) {
    let world = World::new(db);
    world.add("old", "0 9 * * *");
    world.run(0);
    let mut app = Client::connect(&db.location, NoTls).unwrap();
    for commit in [false, true] {
        let mut tx = app.transaction().unwrap();
        world
            .within_postgres(&mut tx, |changes| changes.schedule(Job::new("ok"), once("new")))
            .unwrap();
        let half_done = world.within_postgres(&mut tx, |changes| {
            changes.pause_trigger("new").and_then(|_| changes.pause_trigger("typo"))
        });
        assert_fails(half_done, "typo");
        // What the application does afterwards is an edit like any other.
        tx.batch_execute(
            "UPDATE quartzite_triggers SET trigger_state = 'paused' WHERE trigger_name = 'old'",
        )
        .unwrap();
        if commit { tx.commit() } else { tx.rollback() }.unwrap();
        assert_eq!(
            (db.count("quartzite_triggers"), db.state("old").as_str()),
            if commit { (2, "PAUSED") } else { (1, "WAITING") }
        );
    }
    eventually("the commit is noticed", || world.starts("new") == [0]);
    let other = JobStore::in_memory().unwrap();
    assert_fails(
        other.within_postgres(&mut app.transaction().unwrap(), |changes| changes.pause(Scope::All)),
        "it is not on",
    );
}

fn a_row_that_stays_locked_holds_up_only_its_own_runs(db: &Db) {
    let world = World::with(db, |builder| builder.workers(1));
    world.add_for(World::sleeper("held", 5).shards(3), "held", "once");
    world.run(0);
    let mut operator = Client::connect(&db.location, NoTls).unwrap();
    operator.batch_execute("BEGIN; UPDATE quartzite_triggers SET priority = 1").unwrap();
    world.clock.jump(secs(5));
    world.add("free", "once");
    world.fire_job("ok").unwrap();
    eventually("the others have run", || db.outcomes("ok") == ["SUCCEEDED"; 2]);
    assert_eq!(db.outcomes("held"), ["RUNNING", "PENDING", "PENDING"]);
    operator.batch_execute("COMMIT").unwrap();
    world.run(10);
    assert_eq!(db.outcomes("held"), ["SUCCEEDED"; 3]);
}

fn a_trigger_that_is_added_during_a_calendars_edit_follows_it(db: &Db) {
    let world = World::new(db);
    world.store_calendar("c", "SUN".parse().unwrap()).unwrap();
    let mut operator = Client::connect(&db.location, NoTls).unwrap();
    operator.batch_execute("BEGIN; UPDATE quartzite_calendars SET excludes = 'MON'").unwrap();
    std::thread::scope(|scope| {
        let adding = scope.spawn(|| {
            world
                .schedule(Job::new("ok"), Trigger::new("t", "0 9 * * *").unwrap().calendar("c"))
                .unwrap()
        });
        eventually("it waits or is done", || {
            adding.is_finished() || db.count(WAITING_FOR_A_LOCK) > 0
        });
        operator.batch_execute("COMMIT").unwrap();
    });
    assert_eq!(world.next("t"), Some(33 * 3600));
}

fn a_standing_pause_that_is_not_yet_committed_holds_only_chained_runs(db: &Db) {
    let world = World::new(db);
    world.declare_job(Job::new("chained").handler("ok")).unwrap();
    world.add_for(Job::new("ok").on_success("chained"), "tick", "every 10s");
    let mut operator = Client::connect(&db.location, NoTls).unwrap();
    operator
        .batch_execute("BEGIN; INSERT INTO quartzite_pauses VALUES ('trigger_group', 'other')")
        .unwrap();
    world.start().unwrap();
    for count in 1..=2 {
        eventually("it has fired", || db.outcomes("ok") == vec!["SUCCEEDED"; count]);
        world.clock.set(t0() + secs(10));
    }
    assert_eq!(db.outcomes("chained"), ["PENDING"; 2]);
    operator.batch_execute("COMMIT").unwrap();
    eventually("the chained ones have run", || db.outcomes("chained") == ["SUCCEEDED"; 2]);
}

fn an_old_snapshot_lets_no_trigger_escape_a_standing_pause(db: &Db) {
    let store = db.open();
    store.declare_job(Job::new("j")).unwrap();
    let mut app = Client::connect(&db.location, NoTls).unwrap();
    let begin = "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1";
    let insert = "INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('t', 'j', 'once')";
    app.batch_execute(begin).unwrap();
    store.pause(Scope::All).unwrap();
    app.batch_execute(&format!("{insert}; COMMIT")).unwrap();
    World::with(db, |builder| builder.handler("j", |_| Ok(()))).run(60);
    assert_eq!((db.state("t").as_str(), db.count("quartzite_runs")), ("PAUSED", 0));

    let mut tx =
        app.build_transaction().isolation_level(IsolationLevel::Serializable).start().unwrap();
    assert_fails(store.within_postgres(&mut tx, |_| Ok(())), "READ COMMITTED");
    for change in
        ["pauses VALUES ('job_group', 'g')", "jobs VALUES ('k')", "calendars VALUES ('c', 'SUN')"]
    {
        assert_fails(
            db.try_sql(&format!("{begin}; INSERT INTO quartzite_{change}")),
            "READ COMMITTED",
        );
        db.sql("ROLLBACK");
    }
}

fn a_locked_trigger_holds_up_the_recovery_of_only_its_own_runs(db: &Db) {
    let world = World::new(db);
    let doomed = world.register_instance("doomed", ["ok"]).unwrap();
    world.add("held", "once");
    world.add("free", "once");
    for acquired in world.acquire_next_triggers(&doomed, t0(), 2).unwrap() {
        assert!(matches!(world.trigger_fired(&doomed, &acquired).unwrap(), Fired::Started(_)));
    }
    let mut operator = Client::connect(&db.location, NoTls).unwrap();
    operator
        .batch_execute(
            "BEGIN; UPDATE quartzite_triggers SET priority = 1 WHERE trigger_name = 'held'",
        )
        .unwrap();
    drop(doomed);
    world.start().unwrap();
    eventually("the other has run again", || db.state("free") == "COMPLETE");
    operator.batch_execute("COMMIT").unwrap();
    eventually("it has run again too", || db.state("held") == "COMPLETE");
}

fn truncate_is_refused(db: &Db) {
    db.open().pause(Scope::All).unwrap();
    assert_fails(db.try_sql("TRUNCATE quartzite_pauses"), "with DELETE");
}
