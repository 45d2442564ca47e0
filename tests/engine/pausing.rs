//! A paused row never fires, and only a resume resumes.

use std::time::Duration;

use quartzite::{
    Concurrency, IfExists, Job, MisfirePolicy, Outcome, Resume, Scheduler, Scope, Trigger,
    TriggerStatus,
};

use crate::support::{Db, World, assert_fails, eventually, secs, t0};

on_every_database!(
    sql_pause_under_full_load_lets_no_later_run_start,
    sql_pause_of_acquired_row_never_fires,
    sql_resume_makes_one_catch_up_run_and_goes_on_schedule,
    blanket_pause_and_resume_does_not_fire_a_finished_trigger,
    nothing_but_a_resume_lifts_a_pause,
    each_scope_pauses_and_resumes_its_own_triggers,
    a_standing_pause_by_sql_acts_in_the_same_statement_and_catches_later_rows,
    a_standing_pause_catches_a_finished_trigger_that_is_revived,
    a_forced_resume_of_all_forgets_every_standing_pause,
    firing_by_hand_works_while_paused_and_leaves_the_pause,
);

fn sql_pause_under_full_load_lets_no_later_run_start(db: &Db) {
    let scheduler = Scheduler::builder(db.open())
        .handler("ok", |_| Ok(()))
        .handler("fail", |_| Err("no".into()))
        .build()
        .unwrap();
    let jobs = [
        Job::new("ok"),
        Job::new("serial").handler("ok").concurrency(Concurrency::PerJob),
        Job::new("sharded").handler("ok").shards(25),
        Job::new("fail").max_retries(3).retry_delay(Duration::ZERO),
    ];
    for (i, job) in jobs.iter().cycle().take(12).enumerate() {
        let behind = Trigger::new(format!("t{i}"), "every 1ms")
            .unwrap()
            .start_time(scheduler.now() - secs(3600));
        scheduler.declare(job.clone(), behind.misfire_policy(MisfirePolicy::FireAll)).unwrap();
    }
    db.sql("CREATE TABLE at_pause (runs BIGINT)");
    scheduler.start().unwrap();
    for round in 0..24 {
        let name = format!("t{}", round % 4);
        let started =
            format!("quartzite_runs WHERE trigger_name = '{name}' AND started_time IS NOT NULL");
        let before = db.count(&started);
        eventually("it is firing", || db.count(&started) > before);
        // The count is taken in the pause's own transaction, so any run after it would show.
        db.sql(&format!(
            "BEGIN; UPDATE quartzite_triggers SET trigger_state = 'PAUSED' WHERE trigger_name = '{name}';
             DELETE FROM at_pause; INSERT INTO at_pause SELECT count(*) FROM {started}; COMMIT"
        ));
        let all = db.count("quartzite_runs");
        eventually("the others have fired a lot more", || db.count("quartzite_runs") > all + 200);
        assert_eq!(
            db.count(&started).to_string(),
            db.value("SELECT runs FROM at_pause"),
            "{name} in round {round}"
        );
        assert!(db.state(&name).starts_with("PAUSED"));
        db.set(&name, "trigger_state = 'WAITING'");
    }
}

fn sql_pause_of_acquired_row_never_fires(db: &Db) {
    let world = World::new(db);
    world.schedule(Job::new("ok"), Trigger::once("t", t0() + Duration::from_millis(20))).unwrap();
    world.run(0);
    assert_eq!(db.state("t"), "ACQUIRED");
    db.set("t", "trigger_state = 'paused'");
    world.run(60);
    assert_eq!((db.state("t").as_str(), world.starts("t")), ("PAUSED", vec![]));
}

fn sql_resume_makes_one_catch_up_run_and_goes_on_schedule(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 1s");
    world.run(1);
    db.set("t", "trigger_state = 'PAUSED'");
    world.run(10);
    db.set("t", "trigger_state = 'WAITING'");
    eventually("it notices by itself", || world.starts("t") == [0, 1, 11]);
    world.run(2);
    assert_eq!(world.starts("t"), [0, 1, 11, 12, 13]);
    assert_eq!(world.scheduled("t", Outcome::Skipped), [3]);
}

fn blanket_pause_and_resume_does_not_fire_a_finished_trigger(db: &Db) {
    let world = World::new(db);
    world.add("once", "once");
    world
        .declare(Job::new("ok"), Trigger::new("counted", "every 1s").unwrap().repeat_count(1))
        .unwrap();
    world
        .schedule(
            Job::new("ok"),
            Trigger::once("dropped", t0() - secs(600)).misfire_policy(MisfirePolicy::Skip),
        )
        .unwrap();
    world.run(5);
    db.sql("UPDATE quartzite_triggers SET trigger_state = 'PAUSED'");
    world.run(5);
    db.sql("UPDATE quartzite_triggers SET trigger_state = 'WAITING'");
    world.run(5);
    assert_eq!(db.count("quartzite_runs"), 4);
    assert_eq!(db.rows("SELECT trigger_state FROM quartzite_triggers"), ["COMPLETE"; 3]);
}

fn nothing_but_a_resume_lifts_a_pause(db: &Db) {
    let world = World::new(db);
    let job = || World::sleeper("j", 5);
    let trigger = |schedule| Trigger::new("t", schedule).unwrap().job("j").calendar("c");
    world.store_calendar("c", "SUN".parse().unwrap()).unwrap();
    world.declare(job(), trigger("every 1m")).unwrap();
    world.run(0);
    assert!(world.pause_trigger("t").unwrap());
    assert!(!world.pause_trigger("t").unwrap());
    world.run(10);
    assert_eq!(db.outcomes("j"), ["SUCCEEDED"], "the run in progress finishes");

    let world = world.restart(db, secs(600));
    let changes: [&dyn Fn(); 9] = [
        &|| world.declare(job(), trigger("every 1m")).unwrap(),
        &|| world.declare(job().max_retries(2), trigger("every 2m")).unwrap(),
        &|| world.reschedule("t", "every 3m").unwrap(),
        &|| world.store_calendar("c", "SAT".parse().unwrap()).unwrap(),
        &|| world.store_job(job().concurrency(Concurrency::PerJob), IfExists::Replace).unwrap(),
        &|| db.set("t", "schedule = 'nonsense'"),
        &|| db.set("t", "schedule = 'every 4m'"),
        &|| db.set("t", &format!("next_fire_time = {}", World::millis(0))),
        &|| world.store_trigger(trigger("every 5m"), IfExists::Replace).unwrap(),
    ];
    for (step, change) in changes.iter().enumerate() {
        change();
        world.run(600);
        assert_eq!(
            (db.state("t").as_str(), db.outcomes("j").len()),
            ("PAUSED", 1),
            "after change {step}"
        );
        assert_eq!(db.cell("t", "error").is_empty(), step != 5, "after change {step}");
    }
    assert!(world.resume_trigger("t").unwrap());
    world.run(0);
    assert_eq!(db.outcomes("j").last().unwrap(), "RUNNING");
}

fn each_scope_pauses_and_resumes_its_own_triggers(db: &Db) {
    let store = db.open();
    for (name, group, job) in [
        ("a", "g1", ("x", "j1")),
        ("b", "g1", ("x", "j2")),
        ("c", "g2", ("x", "j2")),
        ("d", "g2", ("y", "j1")),
    ] {
        store.schedule(Job::new(job), Trigger::once((group, name), t0())).unwrap();
    }
    let paused = || {
        db.value(
            "SELECT trigger_name FROM quartzite_triggers WHERE trigger_state = 'PAUSED' ORDER BY 1",
        )
    };
    for (scope, names) in [
        (Scope::Trigger(("g1", "b").into()), "b"),
        (Scope::Job(("x", "j2").into()), "bc"),
        (Scope::trigger_group("g2"), "cd"),
        (Scope::job_group("x"), "abc"),
        (Scope::All, "abcd"),
    ] {
        assert_eq!((store.pause(scope.clone()).unwrap(), paused().as_str()), (names.len(), names));
        assert_eq!(store.pause(scope.clone()).unwrap(), 0);
        assert_eq!((store.resume(scope).unwrap(), paused().as_str()), (names.len(), ""));
        assert_eq!(store.pauses().unwrap(), []);
    }
}

fn a_standing_pause_by_sql_acts_in_the_same_statement_and_catches_later_rows(db: &Db) {
    let store = db.open();
    let add =
        |group, name| store.schedule(Job::new("j"), Trigger::once((group, name), t0())).unwrap();
    add("sync", "a");
    add("other", "b");
    for _ in 0..2 {
        db.sql("INSERT INTO quartzite_pauses (scope, name) VALUES (' Trigger_Group', 'sync ')");
    }
    add("sync", "c");
    db.sql("INSERT INTO quartzite_triggers (trigger_name, trigger_group, job_name, schedule) VALUES ('d', 'sync', 'j', '@daily')");
    let states = || db.rows("SELECT trigger_state FROM quartzite_triggers ORDER BY trigger_name");
    assert_eq!(states(), ["PAUSED", "WAITING", "PAUSED", "PAUSED"]);

    store.lift(Resume::new(Scope::Trigger(("sync", "a").into())).force()).unwrap();
    db.set("b", "trigger_group = 'sync'");
    assert_eq!(states(), ["WAITING", "PAUSED", "PAUSED", "PAUSED"]);
    assert_eq!(store.pauses().unwrap(), [Scope::trigger_group("sync")]);

    assert_fails(
        db.try_sql("INSERT INTO quartzite_pauses (scope) VALUES ('everything')"),
        "all, trigger_group, job_group, job or queue",
    );
    assert_fails(
        db.try_sql("INSERT INTO quartzite_pauses (scope) VALUES ('job_group')"),
        "needs the name",
    );
    assert_fails(db.try_sql("UPDATE quartzite_pauses SET name = 'other'"), "cannot be edited");
    db.sql("DELETE FROM quartzite_pauses WHERE name = 'sync'");
    assert_eq!(states(), ["WAITING"; 4]);
}

fn a_standing_pause_catches_a_finished_trigger_that_is_revived(db: &Db) {
    let world = World::new(db);
    world.add("t", "once");
    world.run(1);
    assert_eq!(world.pause(Scope::All).unwrap(), 0);
    db.set("t", "schedule = 'every 1s'");
    world.run(5);
    assert_eq!((db.state("t").as_str(), world.starts("t")), ("PAUSED", vec![0]));
}

fn a_forced_resume_of_all_forgets_every_standing_pause(db: &Db) {
    let store = db.open();
    let resumes: [&dyn Fn(); 2] =
        [&|| _ = store.lift(Resume::new(Scope::All).force()).unwrap(), &|| {
            db.sql("DELETE FROM quartzite_pauses")
        }];
    for resume_all in resumes {
        store.schedule(Job::new("j"), Trigger::once(("g", "old"), t0())).unwrap();
        store.pause(Scope::trigger_group("g")).unwrap();
        store.pause(Scope::All).unwrap();
        store.remove_trigger(("g", "old")).unwrap();
        resume_all();
        store.schedule(Job::new("j"), Trigger::once(("g", "new"), t0())).unwrap();
        assert_eq!(store.trigger_status(("g", "new")).unwrap(), TriggerStatus::Normal);
        store.remove_trigger(("g", "new")).unwrap();
    }
}

fn firing_by_hand_works_while_paused_and_leaves_the_pause(db: &Db) {
    let world = World::with(db, |builder| builder.workers(2));
    world.add_for(World::sleeper("j", 10).shards(3), "t", "0 9 * * *");
    world.pause(Scope::All).unwrap();
    world.fire_trigger("t").unwrap();
    world.fire_trigger("t").unwrap();
    world.run(60);
    assert_eq!(world.starts("t"), [0, 0, 10, 20, 20, 30], "the second firing waits for the first");
    assert_eq!((db.state("t").as_str(), world.next("t")), ("PAUSED", Some(9 * 3600)));
}
