//! Storing, listing and removing, with no scheduler running.

use std::time::Duration;

use quartzite::testing::ManualClock;
use quartzite::{
    Concurrency, Declined, Error, Fired, IfExists, Job, JobQuery, JobStore, Key, MisfirePolicy,
    Outcome, RunQuery, Scope, Trigger, TriggerQuery, TriggerState, TriggerStatus, WhenBusy,
};

use crate::support::{Db, World, assert_fails, secs, t0};

on_every_database!(
    every_field_survives_a_reopening,
    a_bulk_store_is_all_or_nothing,
    a_transaction_is_undone_even_if_its_error_is_ignored,
    bad_input_is_refused_with_its_cause,
    schedule_refuses_a_taken_key_and_a_job_with_other_data,
    callers_that_share_a_commit_keep_their_own_results,
    listings_filter_and_page,
    removing_a_job_removes_its_triggers_and_cancels_its_pending_runs,
    a_row_acquired_by_two_instances_in_turn_fires_once,
    trigger_fired_says_why_it_declines,
    names_that_look_like_sql_stay_text,
);

fn every_field_survives_a_reopening(db: &Db) {
    let job = Job::new(("ops", "export"))
        .handler("dump")
        .data(&serde_json::json!({"table": "größe"}))
        .unwrap()
        .description("nightly dump")
        .concurrency(Concurrency::PerJob)
        .when_busy(WhenBusy::Replace)
        .without_recovery()
        .max_retries(4)
        .retry_delay(Duration::from_millis(250))
        .timeout(secs(90))
        .shards(2)
        .shard_parameters("0=a,1=b")
        .on_success(("ops", "next.step"))
        .on_failure("alarm");
    let trigger = Trigger::new(("billing", "nightly"), "0 30 2 ? * MON-FRI")
        .and_then(|trigger| trigger.time_zone("europe/berlin"))
        .and_then(|trigger| trigger.data(&[1, 2]))
        .unwrap()
        .job(&job.key)
        .start_time(t0())
        .end_time(t0() + secs(86_400 * 30))
        .repeat_count(7)
        .calendar("weekends")
        .misfire_policy(MisfirePolicy::Skip)
        .priority(-3);
    let store = db.open();
    store.store_calendar("weekends", "SAT,SUN".parse().unwrap()).unwrap();
    store.schedule(job.clone(), trigger.clone()).unwrap();
    drop(store);

    let store = db.open();
    assert_eq!(store.job(&job.key).unwrap(), Some(job));
    let info = store.trigger(&trigger.key).unwrap().unwrap();
    assert_eq!((info.trigger, info.state), (trigger, TriggerState::Waiting));
    assert_eq!(info.next_fire_time, Some(t0() + secs(5400)));
    assert_eq!(db.value("SELECT next_fire_utc FROM quartzite_overview"), "2031-03-03 01:30:00");
}

fn a_bulk_store_is_all_or_nothing(db: &Db) {
    let store = db.open();
    store.store_job(Job::new("j"), IfExists::Fail).unwrap();
    let many = || (0..2500).map(|i| Trigger::once(format!("t{i}"), t0()).job("j"));
    assert_fails(
        store.store_triggers(many().chain([Trigger::once("t7", t0()).job("j")]), IfExists::Fail),
        "trigger t7 already exists",
    );
    assert_fails(
        store.store_triggers(many().chain([Trigger::once("odd", t0())]), IfExists::Fail),
        "trigger odd: job odd does not exist",
    );
    assert_eq!(db.count("quartzite_triggers"), 0);
    store.store_triggers(many(), IfExists::Fail).unwrap();
    assert_eq!(db.count("quartzite_triggers"), 2500);
}

fn a_transaction_is_undone_even_if_its_error_is_ignored(db: &Db) {
    let store = db.open();
    let result = store.transaction(|changes| {
        changes.store_job(Job::new("j"), IfExists::Fail)?;
        changes.pause_trigger("missing").ok();
        assert_fails(changes.store_job(Job::new("k"), IfExists::Fail), "trigger missing");
        Ok(())
    });
    assert_fails(result, "trigger missing does not exist");
    assert_eq!(store.job("j").unwrap(), None);
}

fn bad_input_is_refused_with_its_cause(db: &Db) {
    let store = db.open();
    let job = |job| store.store_job(job, IfExists::Fail);
    assert_fails(job(Job::new(" ")), "the name is empty");
    assert_fails(job(Job::new("é".repeat(201))), "longer than 200 characters");
    assert_fails(job(Job::new("a\0b")), "NUL");
    assert_fails(job(Job::new("j").data(&"x".repeat(1 << 20)).unwrap()), "the limit is 1 MiB");
    assert_fails(job(Job::new("j").shards(10_001)), "1 to 10000");
    assert_fails(job(Job::new("j").timeout(Duration::ZERO)), "timeout is zero");
    job(Job::new("é".repeat(200))).unwrap();

    assert_fails(Trigger::new(("billing", "nightly"), "0 25 * * *"), "trigger billing.nightly: ");
    let daily = || Trigger::new("t", "@daily").unwrap();
    assert_fails(daily().time_zone("Mars/Olympus"), "Mars/Olympus");
    let schedule = |trigger| store.schedule(Job::new("j"), trigger);
    assert_fails(schedule(Trigger::new("t", "0 0 30 2 *").unwrap()), "never fires");
    assert_fails(
        schedule(daily().start_time(t0()).end_time(t0() - secs(1))),
        "end_time is before its start_time",
    );
    assert_fails(schedule(daily().calendar("holidays")), "calendar holidays does not exist");
    assert_fails(store.pause(Scope::Job("typo".into())), "job typo does not exist");
    assert_fails(store.fire_trigger("typo"), "trigger typo does not exist");
    assert_eq!(store.job("j").unwrap(), None);
}

fn schedule_refuses_a_taken_key_and_a_job_with_other_data(db: &Db) {
    let store = db.open();
    let mail = |to: &str| Job::new("mail").data(&to).unwrap();
    store.schedule(mail("ann"), Trigger::once("a", t0())).unwrap();
    assert!(matches!(
        store.schedule(mail("ann"), Trigger::once("a", t0())),
        Err(Error::AlreadyExists(_))
    ));
    assert_fails(store.schedule(mail("bob"), Trigger::once("b", t0())), "other data or options");

    db.sql("UPDATE quartzite_jobs SET max_retries = 3");
    store.schedule(mail("ann"), Trigger::once("b", t0())).unwrap();
    assert_eq!(store.job("mail").unwrap().unwrap().max_retries, 3);
}

fn callers_that_share_a_commit_keep_their_own_results(db: &Db) {
    let store = db.open();
    store.store_job(Job::new("j"), IfExists::Fail).unwrap();
    let attempt =
        |i| store.store_trigger(Trigger::once(format!("t{i}"), t0()).job("j"), IfExists::Fail);
    let wins: usize = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (0..8).map(|_| scope.spawn(|| (0..100).map(attempt).collect::<Vec<_>>())).collect();
        let results = threads.into_iter().flat_map(|thread| thread.join().unwrap());
        results
            .filter(|result| !matches!(result, Err(Error::AlreadyExists(_))))
            .map(Result::unwrap)
            .count()
    });
    assert_eq!((wins, db.count("quartzite_triggers")), (100, 100));
}

fn listings_filter_and_page(db: &Db) {
    let store = World::new(db);
    for (group, name, job) in
        [("b", "one", "x"), ("a", "two", "x"), ("a", "one", "y"), ("b", "50%_off", "y")]
    {
        store
            .schedule(
                Job::new((job, job)),
                Trigger::once((group, name), t0() + secs(name.len() as u64)),
            )
            .unwrap();
    }
    store.pause_trigger(("b", "one")).unwrap();
    let list = |query: TriggerQuery| {
        store
            .triggers(&query)
            .unwrap()
            .iter()
            .map(|info| info.trigger.key.to_string())
            .collect::<Vec<_>>()
    };
    let all = TriggerQuery::new;
    assert_eq!(list(all()), ["a.one", "a.two", "b.50%_off", "b.one"]);
    assert_eq!(list(all().limit(2).after(("a", "one"))), ["a.two", "b.50%_off"]);
    assert_eq!(list(all().group("b").after(("b", "50%_off"))), ["b.one"]);
    assert_eq!(list(all().name("one")), ["a.one", "b.one"]);
    assert_eq!(list(all().job(("x", "x"))), ["a.two", "b.one"]);
    assert_eq!(list(all().job_group("y").group("a")), ["a.one"]);
    assert_eq!(list(all().state(TriggerState::Paused)), ["b.one"]);
    assert_eq!(list(all().state(TriggerState::Waiting).name("one")), ["a.one"]);
    assert_eq!(list(all().state(TriggerState::Waiting)), ["a.one", "a.two", "b.50%_off"]);
    assert_eq!(list(all().search("%_O")), ["b.50%_off"]);
    assert_eq!(list(all().due_before(t0() + secs(5))), ["a.one", "a.two"]);

    let jobs = |query: JobQuery| {
        store.jobs(&query).unwrap().iter().map(|job| job.key.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(jobs(JobQuery::new()), ["x.x", "y.y"]);
    assert_eq!(jobs(JobQuery::new().after(("x", "x"))), ["y.y"]);
    assert_eq!(jobs(JobQuery::new().group("x")), ["x.x"]);
    assert_eq!(jobs(JobQuery::new().group("y")), ["y.y"]);
}

fn removing_a_job_removes_its_triggers_and_cancels_its_pending_runs(db: &Db) {
    let store = db.open();
    store.schedule(Job::new("j"), Trigger::once("t", t0())).unwrap();
    store.fire_trigger("t").unwrap();
    store.fire_job("j").unwrap();
    assert!(store.remove_job("j").unwrap());
    assert!(!store.remove_job("j").unwrap());
    assert_eq!(store.trigger_status("t").unwrap(), TriggerStatus::None);
    assert_eq!(db.outcomes("j"), ["CANCELLED", "CANCELLED"]);
}

fn a_row_acquired_by_two_instances_in_turn_fires_once(db: &Db) {
    let [first, second] = [(); 2]
        .map(|()| JobStore::options().clock(ManualClock::new(t0())).open(&db.location).unwrap());
    first
        .schedule(
            Job::new("j").concurrency(Concurrency::Allow),
            Trigger::new("t", "every 1h").unwrap(),
        )
        .unwrap();
    let (a, b) = (
        first.register_instance("a", ["j"]).unwrap(),
        second.register_instance("b", ["j"]).unwrap(),
    );
    let by_a = first.acquire_next_triggers(&a, t0(), 1).unwrap().remove(0);
    assert_eq!(second.acquire_next_triggers(&b, t0(), 1).unwrap(), []);
    db.set("t", "trigger_state = 'PAUSED'");
    db.set("t", "trigger_state = 'WAITING'");
    let by_b = second.acquire_next_triggers(&b, t0(), 1).unwrap().remove(0);

    assert!(matches!(first.trigger_fired(&a, &by_a).unwrap(), Fired::Declined(Declined::Changed)));
    assert!(matches!(second.trigger_fired(&b, &by_b).unwrap(), Fired::Started(_)));
    assert!(matches!(second.trigger_fired(&b, &by_b).unwrap(), Fired::Declined(_)));
    assert_eq!(first.runs(&RunQuery::new().outcome(Outcome::Running)).unwrap().len(), 1);
}

fn trigger_fired_says_why_it_declines(db: &Db) {
    let store = World::new(db);
    for name in ["early", "paused", "removed"] {
        store.schedule(Job::new("j"), Trigger::once(name, t0() + secs(1))).unwrap();
    }
    let instance = store.register_instance("a", ["j"]).unwrap();
    let acquired = store.acquire_next_triggers(&instance, t0() + secs(1), 3).unwrap();
    db.set("paused", "trigger_state = 'PAUSED'");
    store.remove_trigger("removed").unwrap();
    let reasons = acquired.iter().map(|one| match store.trigger_fired(&instance, one).unwrap() {
        Fired::Declined(reason) => reason,
        started => panic!("{started:?}"),
    });
    assert_eq!(
        reasons.collect::<Vec<_>>(),
        [Declined::NotDue, Declined::Paused, Declined::Removed]
    );
}

fn names_that_look_like_sql_stay_text(db: &Db) {
    let world = World::new(db);
    let key = Key::new("g'; DROP TABLE quartzite_jobs; --", "\"?1\" $1 %\\ 名");
    world.schedule(Job::new(&key).handler("ok"), Trigger::once(&key, t0())).unwrap();
    assert_eq!(world.pause(Scope::trigger_group(key.group())).unwrap(), 1);
    assert_eq!(world.pause(Scope::Job(key.clone())).unwrap(), 0);
    assert_eq!(world.resume(Scope::trigger_group(key.group())).unwrap(), 0);
    assert_eq!(world.resume(Scope::Job(key.clone())).unwrap(), 1);
    world.run(0);
    assert_eq!(world.history(RunQuery::new().job(&key))[0].trigger, Some(key));
}
