//! When triggers fire, and what a handler sees.

use std::sync::mpsc::channel;
use std::time::Duration;

use quartzite::chrono::DateTime;
use quartzite::testing::ManualClock;
use quartzite::{
    Error, IfExists, Job, JobStore, MisfirePolicy, Outcome, RunId, RunQuery, Scheduler, Trigger,
    TriggerState,
};
use serde_json::{Value, json};

use crate::support::{Db, PATIENCE, World, assert_fails, eventually, secs, t0};

on_every_database!(
    firing_a_run_again_repeats_the_data_that_it_was_given,
    triggers_fire_at_their_times_and_then_complete,
    by_the_real_clock_nothing_starts_early,
    the_higher_priority_goes_first_whatever_came_due_before,
    a_failing_or_panicking_handler_fails_only_its_run,
    data_is_layered_and_a_misfit_names_its_field,
    times_before_the_row_was_written_are_skipped_unless_fire_all,
    each_misfire_policy_applies_after_downtime,
    a_leap_from_1970_makes_one_firing_at_once,
    a_step_back_fires_nothing_twice,
    a_sleep_past_a_due_time_fires_on_waking,
    an_instance_without_the_handler_leaves_the_row_alone,
    standby_and_a_delayed_start_hold_firing,
    a_trigger_is_acquired_shortly_before_its_time_and_released_at_shutdown,
    firings_by_hand_go_ahead_of_due_triggers_of_their_priority,
    several_instances_fire_each_time_once,
    health_reports_what_needs_attention,
);

fn triggers_fire_at_their_times_and_then_complete(db: &Db) {
    let world = World::new(db);
    world.add("cron", "*/2 * * * *");
    world
        .declare(Job::new("ok"), Trigger::new("counted", "every 50s").unwrap().repeat_count(2))
        .unwrap();
    world
        .declare(
            Job::new("ok"),
            Trigger::new("ended", "every 1m").unwrap().end_time(t0() + secs(120)),
        )
        .unwrap();
    world.schedule(Job::new("ok"), Trigger::once("past", t0() - secs(9999))).unwrap();
    assert_eq!(world.upcoming("counted", 5).unwrap(), [t0(), t0() + secs(50), t0() + secs(100)]);
    world.run(300);
    assert_eq!(world.starts("cron"), [0, 120, 240]);
    assert_eq!(world.starts("counted"), [0, 50, 100]);
    assert_eq!(world.starts("ended"), [0, 60, 120]);
    assert_eq!(
        (world.starts("past"), world.scheduled("past", Outcome::Succeeded)),
        (vec![0], vec![-9999])
    );
    assert_eq!(
        ["cron", "counted", "ended", "past"].map(|name| db.state(name)),
        ["WAITING", "COMPLETE", "COMPLETE", "COMPLETE"]
    );
}

fn by_the_real_clock_nothing_starts_early(db: &Db) {
    let (send, lateness) = channel();
    let scheduler = Scheduler::builder(db.open())
        .handler("j", move |run| Ok(send.send(run.store().now() - run.scheduled_time())?))
        .build()
        .unwrap();
    scheduler.start().unwrap();
    let trigger = Trigger::new("t", "every 7ms")
        .unwrap()
        .repeat_count(29)
        .misfire_policy(MisfirePolicy::FireAll);
    scheduler.schedule(Job::new("j"), trigger).unwrap();
    for _ in 0..30 {
        assert!(lateness.recv_timeout(PATIENCE).unwrap().num_microseconds() >= Some(0));
    }
}

fn the_higher_priority_goes_first_whatever_came_due_before(db: &Db) {
    let world = World::with(db, |builder| builder.workers(1).handler("other", |_| Ok(())));
    for (name, job, delay, priority) in
        [("low", "ok", 1, 1), ("late", "ok", 2, 9), ("high", "other", 1, 8), ("mid", "ok", 1, 5)]
    {
        world
            .schedule(Job::new(job), Trigger::once(name, t0() + secs(delay)).priority(priority))
            .unwrap();
    }
    world.clock.jump(secs(2));
    world.run(0);
    assert_eq!(
        db.rows("SELECT trigger_name FROM quartzite_runs ORDER BY run_id"),
        ["late", "high", "mid", "low"]
    );
}

fn a_failing_or_panicking_handler_fails_only_its_run(db: &Db) {
    let world = World::with(db, |builder| {
        builder.workers(1).handler("panic", |_| panic!("boom {}", 7)).handler("long", |run| {
            run.set_output(format!("{}\0end", "é".repeat(100_000)));
            Err(std::io::Error::other("x".repeat(100_000) + "tail").into())
        })
    });
    for job in ["panic", "fail", "long", "ok"] {
        world.add_for(Job::new(job), job, "every 1m");
    }
    world.run(60);
    assert_eq!(db.outcomes("ok"), ["SUCCEEDED"; 2]);
    let errors = |job| {
        db.rows(&format!("SELECT outcome, error FROM quartzite_runs WHERE job_name = '{job}'"))
    };
    assert_eq!(errors("panic"), ["FAILED|panicked: boom 7"; 2]);
    assert_eq!(errors("fail"), ["FAILED|it broke"; 2]);
    let long = world.history(RunQuery::new().job("long")).remove(0);
    let (error, output) = (long.error.unwrap(), long.output.unwrap());
    assert!(error.len() == 65_536 && error.ends_with("tail"));
    assert!((65_530..=65_536).contains(&output.len()) && output.ends_with("end"));
}

fn data_is_layered_and_a_misfit_names_its_field(db: &Db) {
    #[derive(serde::Deserialize)]
    struct Typed {
        limits: Vec<u8>,
    }
    let world = World::with(db, |builder| {
        builder
            .handler("echo", |run| {
                run.set_output(run.data::<Value>()?.to_string());
                Ok(())
            })
            .handler("typed", |run| {
                run.set_output(run.data::<Typed>()?.limits.len().to_string());
                Ok(())
            })
    });
    let echo = Job::new("echo").data(&json!({"a": 1, "b": 1})).unwrap();
    world.schedule(echo, Trigger::once("t", t0()).data(&json!({"b": 2})).unwrap()).unwrap();
    world.run(0);
    world.fire_job_with("echo", &json!({"c": 3})).unwrap();
    world.add_for(
        Job::new("typed").data(&json!({"limits": [1, "many"]})).unwrap(),
        "misfit",
        "once",
    );
    world.add_for(Job::new("bare").handler("typed"), "bare", "once");
    world.run(0);
    let column = |column, job| {
        db.rows(&format!(
            "SELECT {column} FROM quartzite_runs WHERE job_name = '{job}' ORDER BY run_id"
        ))
    };
    assert_eq!(column("output", "echo"), [r#"{"a":1,"b":2}"#, r#"{"a":1,"b":1,"c":3}"#]);
    assert!(column("error", "typed")[0].contains("limits[1]: invalid type"));
    assert!(column("error", "bare")[0].contains("missing field `limits`"));
}

fn times_before_the_row_was_written_are_skipped_unless_fire_all(db: &Db) {
    let world = World::new(db);
    let since = |name, ago| Trigger::new(name, "every 1m").unwrap().start_time(t0() - ago);
    world.declare(Job::new("ok"), since("skips", secs(150)).repeat_count(3)).unwrap();
    world
        .declare(Job::new("ok"), since("all", secs(150)).misfire_policy(MisfirePolicy::FireAll))
        .unwrap();
    world.declare(Job::new("ok"), since("just_now", Duration::from_millis(2))).unwrap();
    world.run(59);
    assert_eq!((world.starts("skips"), db.state("skips").as_str()), (vec![30], "COMPLETE"));
    assert_eq!(world.scheduled("all", Outcome::Succeeded), [-150, -90, -30, 30]);
    assert_eq!(world.starts("just_now"), [0]);
}

fn each_misfire_policy_applies_after_downtime(db: &Db) {
    use MisfirePolicy::*;
    let world = World::new(db);
    for policy in [Smart, FireOnce, Skip, FireAll, Restart] {
        let trigger = Trigger::new(policy.as_str(), "every 100s")
            .unwrap()
            .repeat_count(5)
            .misfire_policy(policy);
        world.declare(Job::new("ok"), trigger).unwrap();
    }
    world.run(0);
    let world = world.restart(db, secs(350));
    world.run(1000);
    let of = |name| (world.starts(name), world.scheduled(name, Outcome::Skipped));
    assert_eq!(of("fire_once"), (vec![0, 350, 400, 500], vec![200]));
    assert_eq!(world.scheduled("fire_once", Outcome::Succeeded), [0, 100, 400, 500]);
    assert_eq!(of("skip"), (vec![0, 400, 500], vec![100]));
    assert_eq!(of("fire_all"), (vec![0, 350, 350, 350, 400, 500], vec![]));
    assert_eq!(of("restart"), (vec![0, 350, 450, 550, 650, 750], vec![]));
    assert_eq!(of("smart"), of("restart"));
    assert_eq!(db.count("quartzite_triggers WHERE trigger_state = 'COMPLETE'"), 5);
}

fn a_leap_from_1970_makes_one_firing_at_once(db: &Db) {
    let world =
        World::on(db, ManualClock::new(DateTime::UNIX_EPOCH), JobStore::options(), |builder| {
            builder
        });
    world.add("t", "every 5s");
    world.run(0);
    world.clock.set(t0() + secs(1));
    eventually("it has caught up", || world.starts("t").contains(&1));
    world.run(4);
    assert_eq!(
        world.starts("t").into_iter().filter(|&start| start >= 0).collect::<Vec<_>>(),
        [1, 5]
    );
    assert_eq!(world.scheduled("t", Outcome::Skipped).len(), 1);
}

fn a_step_back_fires_nothing_twice(db: &Db) {
    let world = World::new(db);
    world.add("t", "*/20 * * * *");
    world.run(3600);
    world.clock.set(t0());
    db.set("t", "schedule = '0,20,40 * * * *'");
    world.run(4800);
    assert_eq!(world.scheduled("t", Outcome::Succeeded), [0, 1200, 2400, 3600, 4800]);
}

fn a_sleep_past_a_due_time_fires_on_waking(db: &Db) {
    let world = World::new(db);
    world.add("t", "0 9 * * *");
    world.run(0);
    world.clock.jump(secs(10 * 3600));
    eventually("it fires with nobody telling it the time", || {
        world.scheduled("t", Outcome::Succeeded) == [9 * 3600]
    });
}

fn an_instance_without_the_handler_leaves_the_row_alone(db: &Db) {
    let old = World::new(db);
    old.add_for(Job::new("new_feature"), "t", "every 1m");
    let before = db.rows("SELECT * FROM quartzite_triggers");
    old.run(600);
    assert_eq!(db.rows("SELECT * FROM quartzite_triggers"), before);
    assert_eq!(old.health().unwrap().missing_handlers, ["new_feature"]);

    let new = World::on(db, old.clock.clone(), JobStore::options(), |builder| {
        builder.handler("new_feature", |_| Ok(()))
    });
    new.run(0);
    assert_eq!(new.starts("t"), [600]);
    assert!(old.health().unwrap().missing_handlers.is_empty());
}

fn standby_and_a_delayed_start_hold_firing(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 10s");
    world.start_after(secs(15)).unwrap();
    world.run(25);
    world.standby();
    assert!(!world.is_firing());
    world.run(20);
    world.start().unwrap();
    world.run(5);
    assert_eq!(world.starts("t"), [15, 20, 45, 50]);
    world.shutdown();
    assert!(matches!(world.start(), Err(Error::ShutDown)));
    assert_fails(Scheduler::builder(db.open()).workers(0).build(), "at least one worker");
    assert_fails(
        Scheduler::builder(db.open()).handler("a", |_| Ok(())).handler("a", |_| Ok(())).build(),
        "twice",
    );
}

fn a_trigger_is_acquired_shortly_before_its_time_and_released_at_shutdown(db: &Db) {
    let world = World::new(db);
    world.schedule(Job::new("ok"), Trigger::once("t", t0() + secs(1))).unwrap();
    world.clock.run_for(&world, Duration::from_millis(949));
    assert_eq!(db.state("t"), "WAITING");
    world.clock.run_for(&world, Duration::from_millis(1));
    assert_eq!(db.state("t"), "ACQUIRED");
    world.shutdown();
    assert_eq!((db.state("t").as_str(), db.count("quartzite_runs")), ("WAITING", 0));
    assert_eq!(world.instances().unwrap(), []);
}

fn firings_by_hand_go_ahead_of_due_triggers_of_their_priority(db: &Db) {
    let (send, order) = channel();
    let world = World::with(db, |builder| {
        builder.workers(1).handler("j", move |run| Ok(send.send(run.trigger().is_some())?))
    });
    for i in 0..10 {
        world.schedule(Job::new("j"), Trigger::once(format!("t{i}"), t0())).unwrap();
        world.fire_job("j").unwrap();
    }
    world.run(0);
    let order: Vec<bool> = order.try_iter().collect();
    assert_eq!(order, [[false; 10], [true; 10]].concat());
}

fn several_instances_fire_each_time_once(db: &Db) {
    let store = db.open();
    store.store_job(Job::new("j"), IfExists::Fail).unwrap();
    let trigger = |i| {
        Trigger::new(format!("t{i}"), "every 1ms")
            .unwrap()
            .job("j")
            .repeat_count(39)
            .misfire_policy(MisfirePolicy::FireAll)
    };
    let schedulers = [(); 3].map(|()| {
        Scheduler::builder(db.open()).workers(3).handler("j", |_| Ok(())).build().unwrap()
    });
    schedulers.iter().for_each(|scheduler| scheduler.start().unwrap());
    store.store_triggers((0..50).map(trigger), IfExists::Fail).unwrap();
    eventually("all are complete", || store.health().unwrap().count(TriggerState::Complete) == 50);
    assert_eq!(db.count("quartzite_runs"), 2000);
    assert_eq!(db.count("(SELECT DISTINCT trigger_name, scheduled_time FROM quartzite_runs WHERE outcome = 'SUCCEEDED') AS fired"), 2000);
}

fn health_reports_what_needs_attention(db: &Db) {
    let world = World::with(db, |builder| builder.instance_name("web"));
    world.add("fine", "every 1h");
    world.add_for(World::sleeper("slow", 500), "slow", "once");
    assert!(!world.health().unwrap().is_healthy());
    world.run(0);
    assert!(world.health().unwrap().is_healthy());

    world.add_for(Job::new("unknown"), "stranded", "once");
    world.add("broken", "every 1h");
    db.set("broken", "schedule = 'sometimes'");
    world.run(61);
    let health = world.health().unwrap();
    assert_eq!((health.count(TriggerState::Waiting), health.count(TriggerState::Error)), (3, 1));
    assert_eq!((health.overdue, health.running_runs, health.pending_runs), (1, 1, 0));
    assert!(
        health.instances[0].id.starts_with("web-")
            && health.instances[0].handlers == ["fail", "ok", "sleep"]
    );
    assert!(!health.is_healthy());
}

fn firing_a_run_again_repeats_the_data_that_it_was_given(db: &Db) {
    let world = World::with(db, |builder| {
        builder.handler("echo", |run| {
            run.set_output(run.data::<String>()?);
            Ok(())
        })
    });
    world.declare_job(Job::new("echo").data(&"everyone").unwrap()).unwrap();
    let [ran, cancelled] =
        ["one", "other"].map(|data| RunId(world.fire_job_with("echo", &data).unwrap().0));
    assert_fails(world.fire_again(ran), "has not ended");
    world.interrupt_run(cancelled).unwrap();
    world.run(0);
    for run in [ran, cancelled] {
        world.fire_again(run).unwrap();
    }
    world.run(0);
    assert_eq!(
        db.rows("SELECT output FROM quartzite_runs ORDER BY run_id"),
        ["one", "", "one", "other"]
    );
    assert_fails(world.fire_again(RunId(999)), "run 999 does not exist");
}
