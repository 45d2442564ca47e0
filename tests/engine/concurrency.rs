//! Which firings may overlap, and what happens to those that may not.

use std::time::Duration;

use quartzite::{Concurrency, IfExists, Job, Outcome, RunQuery, Scheduler, Trigger, WhenBusy};

use crate::support::{Child, Db, World, eventually, secs, t0};

on_every_database!(
    a_time_that_is_dropped_for_want_of_a_worker_says_so,
    each_setting_allows_the_overlaps_that_it_names,
    a_due_trigger_shows_as_blocked_even_with_no_free_worker,
    pausing_and_resuming_by_sql_during_a_per_job_run_causes_no_overlap,
    a_per_job_job_with_many_triggers_runs_them_all_in_order,
    blocked_triggers_go_on_when_the_soonest_are_paused,
    skip_drops_a_stretch_of_times_with_one_row,
    replace_interrupts_the_old_run_and_waits_for_it,
    firings_by_hand_obey_when_busy,
    per_job_holds_across_two_processes,
    a_sharded_firing_by_hand_is_skipped_whole_or_replaces_even_with_no_free_worker,
);

fn each_setting_allows_the_overlaps_that_it_names(db: &Db) {
    let world = World::new(db);
    for setting in Concurrency::ALL {
        for trigger in ["a", "b"] {
            let trigger = Trigger::new(format!("{setting} {trigger}"), "every 10s")
                .unwrap()
                .end_time(t0() + secs(10));
            world
                .declare(World::sleeper(setting.as_str(), 15).concurrency(*setting), trigger)
                .unwrap();
        }
    }
    world.run(120);
    let starts =
        |setting| (world.starts(&format!("{setting} a")), world.starts(&format!("{setting} b")));
    assert_eq!(starts("allow"), (vec![0, 10], vec![0, 10]));
    assert_eq!(starts("per_trigger"), (vec![0, 15], vec![0, 15]));
    assert_eq!(starts("per_job"), (vec![0, 30], vec![15]), "b's two missed times make one firing");
    assert_eq!(db.count("quartzite_triggers WHERE trigger_state = 'COMPLETE'"), 6);
}

fn a_due_trigger_shows_as_blocked_even_with_no_free_worker(db: &Db) {
    let world = World::with(db, |builder| builder.workers(1));
    world.add_for(World::sleeper("j", 15), "t", "every 10s");
    world.run(9);
    assert_eq!(db.state("t"), "WAITING");
    world.run(1);
    assert_eq!(db.state("t"), "BLOCKED");
    world.pause_trigger("t").unwrap();
    assert_eq!(db.state("t"), "PAUSED_BLOCKED");
    world.run(10);
    assert_eq!((db.state("t").as_str(), world.starts("t")), ("PAUSED", vec![0]));
}

fn pausing_and_resuming_by_sql_during_a_per_job_run_causes_no_overlap(db: &Db) {
    let world = World::new(db);
    world.add_for(World::sleeper("j", 10).concurrency(Concurrency::PerJob), "t", "every 1s");
    world.run(2);
    db.set("t", "trigger_state = 'PAUSED'");
    db.set("t", "trigger_state = 'WAITING'");
    world.run(0);
    assert_eq!(db.state("t"), "BLOCKED");
    world.run(20);
    assert_eq!(world.starts("t"), [0, 10, 20]);
}

fn many_on_one_job(world: &World, count: u64) {
    world.declare_job(World::sleeper("j", 1).concurrency(Concurrency::PerJob)).unwrap();
    let triggers =
        (0..count).map(|i| Trigger::once(format!("t{i:03}"), t0() - secs(count - i)).job("j"));
    world.store_triggers(triggers.rev(), IfExists::Fail).unwrap();
}

fn a_per_job_job_with_many_triggers_runs_them_all_in_order(db: &Db) {
    let world = World::new(db);
    many_on_one_job(&world, 100);
    world.run(100);
    let runs = world.history(RunQuery::new().outcome(Outcome::Succeeded));
    let found: Vec<_> = runs
        .iter()
        .map(|run| (run.trigger.clone().unwrap().to_string(), run.started_time.unwrap()))
        .collect();
    assert_eq!(found, (0..100).map(|i| (format!("t{i:03}"), t0() + secs(i))).collect::<Vec<_>>());
}

fn blocked_triggers_go_on_when_the_soonest_are_paused(db: &Db) {
    let world = World::new(db);
    many_on_one_job(&world, 60);
    world.run(0);
    world.standby();
    world.run(1);
    db.sql("UPDATE quartzite_triggers SET trigger_state = 'PAUSED' WHERE trigger_name < 't040'");
    world.start().unwrap();
    world.run(0);
    world.run(20);
    assert_eq!(db.outcomes("j"), ["SUCCEEDED"; 21]);
}

fn skip_drops_a_stretch_of_times_with_one_row(db: &Db) {
    for (workers, concurrency) in
        [(1, Concurrency::PerTrigger), (5, Concurrency::PerTrigger), (1, Concurrency::PerJob)]
    {
        let world = World::with(db, |builder| builder.workers(workers));
        let name = format!("{workers} {concurrency}");
        let job = World::sleeper(&name, 35).when_busy(WhenBusy::Skip).concurrency(concurrency);
        world.declare(job, Trigger::new(&name, "every 10s").unwrap().repeat_count(6)).unwrap();
        world.run(100);
        assert_eq!(
            (world.starts(&name), world.scheduled(&name, Outcome::Skipped)),
            (vec![0, 40], vec![10, 50]),
            "{name}"
        );
        assert_eq!(db.state(&name), "COMPLETE");
    }
}

fn replace_interrupts_the_old_run_and_waits_for_it(db: &Db) {
    for (workers, concurrency) in
        [(1, Concurrency::PerTrigger), (5, Concurrency::PerTrigger), (1, Concurrency::PerJob)]
    {
        let world = World::with(db, |builder| builder.workers(workers));
        let name = format!("{workers} {concurrency}");
        let job = World::sleeper(&name, 35)
            .when_busy(WhenBusy::Replace)
            .concurrency(concurrency)
            .max_retries(3);
        world.declare(job, Trigger::new(&name, "every 10s").unwrap().repeat_count(2)).unwrap();
        world.run(100);
        assert_eq!(world.starts(&name), [0, 10, 20], "{name}");
        assert_eq!(db.outcomes(&name), ["CANCELLED", "CANCELLED", "SUCCEEDED"]);
        assert_eq!(
            world.history(RunQuery::new().job(&name))[0].error.as_deref(),
            Some("interrupted by replace")
        );
    }
}

fn firings_by_hand_obey_when_busy(db: &Db) {
    let world = World::new(db);
    for when_busy in WhenBusy::ALL {
        world.add_for(
            World::sleeper(when_busy.as_str(), 10).when_busy(*when_busy),
            when_busy.as_str(),
            "once",
        );
    }
    world.run(3);
    WhenBusy::ALL.iter().for_each(|when_busy| _ = world.fire_trigger(when_busy.as_str()).unwrap());
    world.run(60);
    assert_eq!(
        (world.starts("wait"), db.outcomes("wait")),
        (vec![0, 10], vec!["SUCCEEDED".into(); 2])
    );
    assert_eq!(db.outcomes("skip"), ["SUCCEEDED", "SKIPPED"]);
    assert_eq!(
        (world.starts("replace"), db.outcomes("replace")),
        (vec![0, 3], vec!["CANCELLED".into(), "SUCCEEDED".into()])
    );
}

fn per_job_holds_across_two_processes(db: &Db) {
    if let Some(marker) = Child::role() {
        // Creating a folder fails if it exists, which is just when two runs overlap.
        let alone = move |run: &quartzite::Run| {
            std::fs::create_dir(&marker)?;
            run.sleep(Duration::from_millis(1))?;
            Ok(std::fs::remove_dir(&marker)?)
        };
        let scheduler = Scheduler::builder(db.open()).handler("j", alone).build().unwrap();
        // Left alone, whichever instance runs the job first would keep it.
        loop {
            scheduler.start().unwrap();
            std::thread::sleep(Duration::from_millis(fastrand::u64(10..60)));
            scheduler.standby();
            std::thread::sleep(Duration::from_millis(fastrand::u64(..40)));
        }
    }
    let store = db.open();
    let marker = db.folder().join("running").display().to_string();
    let _children = [(); 2].map(|()| Child::spawn(db, &marker));
    eventually("both are up", || store.instances().unwrap().len() == 2);
    store.declare_job(Job::new("j").concurrency(Concurrency::PerJob)).unwrap();
    let start = store.now();
    let together =
        |i| Trigger::new(format!("t{i}"), "every 30ms").unwrap().job("j").start_time(start);
    store.store_triggers((0..4).map(together), IfExists::Fail).unwrap();
    eventually("both have run it often", || {
        db.rows("SELECT instance FROM quartzite_runs WHERE outcome = 'SUCCEEDED' GROUP BY instance HAVING count(*) > 8").len() == 2
    });
    assert_eq!(db.rows("SELECT error FROM quartzite_runs WHERE outcome = 'FAILED'"), [""; 0]);
}

fn a_sharded_firing_by_hand_is_skipped_whole_or_replaces_even_with_no_free_worker(db: &Db) {
    for (when_busy, outcomes) in [
        (WhenBusy::Skip, ["SUCCEEDED", "SUCCEEDED", "SKIPPED", "SKIPPED"]),
        (WhenBusy::Replace, ["CANCELLED", "CANCELLED", "SUCCEEDED", "SUCCEEDED"]),
    ] {
        let (world, name) = (World::with(db, |builder| builder.workers(2)), when_busy.as_str());
        world.add_for(World::sleeper(name, 10).when_busy(when_busy).shards(2), name, "once");
        world.run(3);
        world.fire_trigger(name).unwrap();
        world.run(60);
        assert_eq!(db.outcomes(name), outcomes);
    }
}

fn a_time_that_is_dropped_for_want_of_a_worker_says_so(db: &Db) {
    let world = World::with(db, |builder| builder.workers(1));
    world.add_for(World::sleeper("hog", 300), "hog", "once");
    let billing = Trigger::new("billing", "1 * * * *").unwrap();
    world.declare(Job::new("ok"), billing.misfire_policy(quartzite::MisfirePolicy::Skip)).unwrap();
    world.run(600);
    // The next time is missed because nothing is running, with the worker free.
    world.restart(db, crate::support::secs(3600)).run(0);
    let reasons =
        db.rows("SELECT error FROM quartzite_runs WHERE outcome = 'SKIPPED' ORDER BY run_id");
    assert_eq!(reasons.len(), 2);
    assert!(
        reasons[0].starts_with("no worker had been free since 2031-03-03 00:00:00"),
        "{reasons:?}"
    );
    assert!(reasons[1].starts_with("misfire policy skip"), "{reasons:?}");
}
