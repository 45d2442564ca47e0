//! What is particular to PostgreSQL: leases, broken connections and real concurrency.

use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use quartzite::{
    Concurrency, IfExists, Job, JobResult, JobStore, MisfirePolicy, Run, Scheduler, Scope,
    Shutdown, Trigger,
};

use crate::support::proxy::Proxy;
use crate::support::server::Server;
use crate::support::{Child, Db, PATIENCE, assert_fails, eventually, once, secs};

on_postgres!(
    three_processes_ride_out_a_kill_a_freeze_and_a_server_restart,
    a_healthy_run_outlasts_its_lease_and_so_does_a_slow_shutdown,
    an_instance_that_is_cut_off_stops_its_runs_and_its_late_results_are_refused,
    connections_that_drop_between_commit_and_reply_lose_and_double_nothing,
    a_commit_is_tried_again_only_if_the_server_asks_for_that,
    instances_that_start_together_migrate_and_declare_safely,
    after_an_outage_the_first_instance_back_waits_for_the_others,
    shards_spread_over_instances_and_interrupts_reach_them_all,
);

const LEASE: Duration = Duration::from_secs(2);

fn leased(url: &str) -> JobStore {
    JobStore::options().lease(LEASE).open(url).unwrap()
}

/// 100 triggers that fire this many times each, as fast as they can.
fn load(store: &JobStore, times: u32) {
    store.declare_job(Job::new("j")).unwrap();
    let start = store.now() - secs(60);
    let trigger = |i| {
        Trigger::new(format!("t{i}"), "every 1ms")
            .unwrap()
            .job("j")
            .start_time(start)
            .repeat_count(times - 1)
    };
    store
        .store_triggers(
            (0..100).map(|i| trigger(i).misfire_policy(MisfirePolicy::FireAll)),
            IfExists::Fail,
        )
        .unwrap();
}

fn assert_each_firing_succeeded_once(db: &Db, firings: usize) {
    for goal in (0..firings).step_by(1000) {
        eventually("more have run", || db.count("quartzite_runs") > goal);
    }
    eventually("all are complete", || {
        db.count("quartzite_triggers WHERE trigger_state = 'COMPLETE'") == 100
    });
    let counts =
        "SELECT count(*), count(DISTINCT firing_id), count(DISTINCT (trigger_name, scheduled_time))
                  FROM quartzite_runs WHERE outcome = 'SUCCEEDED'";
    assert_eq!(db.value(counts), format!("{firings}|{firings}|{firings}"));
    assert_eq!(
        db.value("SELECT count(DISTINCT firing_id) FROM quartzite_runs"),
        firings.to_string()
    );
}

fn three_processes_ride_out_a_kill_a_freeze_and_a_server_restart(db: &Db) {
    if let Some(name) = Child::role() {
        let builder = Scheduler::builder(leased(&db.location)).instance_name(name).workers(20);
        return builder
            .handler("j", |run| Ok(run.sleep(Duration::from_millis(10))?))
            .build()
            .unwrap()
            .run_until_signal()
            .unwrap();
    }
    let server = Server::new();
    let db = &db.moved_to(server.new_database());
    let store = db.open();
    load(&store, 200);
    store.pause(Scope::trigger_group("paused")).unwrap();
    store
        .store_trigger(
            Trigger::new(("paused", "never"), "every 1ms").unwrap().job("j"),
            IfExists::Fail,
        )
        .unwrap();
    let [killed, frozen, _steady] =
        ["killed", "frozen", "steady"].map(|name| Child::spawn(db, name));
    let runs_of = |name: &str| db.count(&format!("quartzite_runs WHERE instance LIKE '{name}%'"));

    eventually("all three work", || {
        ["killed", "frozen", "steady"].iter().all(|name| runs_of(name) > 300)
    });
    killed.kill();
    frozen.signal("STOP");
    eventually("both are taken for dead", || db.count("quartzite_instances") == 1);
    let before = runs_of("frozen");
    frozen.signal("CONT");
    eventually("the thawed one works again", || runs_of("frozen") > before + 100);
    assert!(db.count("quartzite_runs") < 20_000, "work is left for after the restart");
    server.control("restart -m immediate");

    assert_each_firing_succeeded_once(db, 20_000);
    assert!(db.count("quartzite_runs WHERE outcome = 'LOST'") > 0);
    assert_eq!(
        (db.state("never").as_str(), db.count("quartzite_runs WHERE trigger_name = 'never'")),
        ("PAUSED", 0)
    );
}

fn a_healthy_run_outlasts_its_lease_and_so_does_a_slow_shutdown(db: &Db) {
    let slow = Scheduler::builder(leased(&db.location))
        .handler("j", |run| Ok(run.sleep(LEASE * 3)?))
        .build()
        .unwrap();
    slow.schedule(Job::new("j"), once("t")).unwrap();
    slow.start().unwrap();
    eventually("it runs", || db.outcomes("j") == ["RUNNING"]);
    let other = Scheduler::builder(leased(&db.location))
        .handler("j", |_| Err("taken over".into()))
        .build()
        .unwrap();
    other.start().unwrap();
    let renewed = || {
        db.value("SELECT renewed_time - started_time FROM quartzite_instances ORDER BY started_time LIMIT 1")
    };
    eventually("a whole lease has passed", || {
        renewed().parse::<u128>().unwrap() > LEASE.as_millis()
    });
    assert_eq!(slow.shutdown_with(Shutdown::new().never_interrupt()), []);
    assert_eq!(db.outcomes("j"), ["SUCCEEDED"]);
}

/// A handler that says when it has begun and when it has been stopped, and then succeeds. Its row
/// is no sign of the first: that shows before the reply to the commit has passed a proxy.
fn stubborn() -> (impl Fn(&Run) -> JobResult + Clone, Receiver<&'static str>) {
    let (send, news) = channel();
    let handler = move |run: &Run| {
        send.send("begun")?;
        Ok(send.send(if run.sleep(secs(3600)).is_err() { "stopped" } else { "slept" })?)
    };
    (handler, news)
}

fn an_instance_that_is_cut_off_stops_its_runs_and_its_late_results_are_refused(db: &Db) {
    let (proxy, (stubborn, news)) = (Proxy::new(&db.location), stubborn());
    let cut_off = Scheduler::builder(leased(&proxy.url))
        .instance_name("cut-off")
        .handler("j", stubborn)
        .handler("k", |_| Ok(()));
    let cut_off = cut_off.build().unwrap();
    cut_off.schedule(Job::new("j"), once("t")).unwrap();
    cut_off.start().unwrap();
    assert_eq!(news.recv_timeout(PATIENCE), Ok("begun"));

    // The replacement fails unless the first run has been stopped by then.
    let news = std::sync::Mutex::new(news);
    let replacement = move |_: &Run| {
        assert_eq!(news.lock().unwrap().try_recv()?, "stopped");
        Ok(())
    };
    let survivor =
        Scheduler::builder(leased(&db.location)).handler("j", replacement).build().unwrap();
    survivor.start().unwrap();
    proxy.set_silent(true);
    eventually("it is taken over", || db.state("t") == "COMPLETE");
    proxy.set_silent(false);
    survivor.schedule(Job::new("k"), once("later")).unwrap();
    eventually("it is back at work", || db.outcomes("k").contains(&"SUCCEEDED".into()));
    assert_eq!(db.outcomes("j"), ["LOST", "SUCCEEDED"]);
}

fn connections_that_drop_between_commit_and_reply_lose_and_double_nothing(db: &Db) {
    load(&db.open(), 5);
    // A commit then outlasts its connection, as when it waits for a standby.
    db.sql(
        "CREATE FUNCTION dawdle() RETURNS TRIGGER LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.01); RETURN NULL; END';
         CREATE CONSTRAINT TRIGGER dawdle AFTER INSERT ON quartzite_running_runs INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION dawdle()",
    );
    let (proxy, (send, ran)) = (Proxy::new(&db.location), channel());
    let builder = Scheduler::builder(JobStore::open(&proxy.url).unwrap());
    let scheduler =
        builder.handler("j", move |run| Ok(send.send(run.firing_id())?)).build().unwrap();
    proxy.cut_after_commits(7);
    scheduler.start().unwrap();
    assert_each_firing_succeeded_once(db, 500);
    assert_eq!((ran.try_iter().count(), db.count("quartzite_runs")), (500, 500));
    assert!(proxy.cuts() > 10);
}

fn a_commit_is_tried_again_only_if_the_server_asks_for_that(db: &Db) {
    let store = db.open();
    // A sequence counts through a rollback. Each odd commit fails, with the job's name as the code.
    db.sql(
        "CREATE SEQUENCE commits;
         CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             IF nextval('commits') % 2 = 1 THEN RAISE 'not now' USING ERRCODE = NEW.job_name; END IF;
             RETURN NULL;
         END $$;
         CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON quartzite_jobs INITIALLY DEFERRED
             FOR EACH ROW EXECUTE FUNCTION refuse()",
    );
    for code in ["serialization_failure", "deadlock_detected"] {
        store.store_job(Job::new(code), IfExists::Fail).unwrap();
    }
    assert_fails(store.store_job(Job::new("disk_full"), IfExists::Fail), "not now");
    assert_eq!(db.value("SELECT last_value FROM commits"), "5");
    assert_eq!(db.count("quartzite_jobs"), 2);
}

fn instances_that_start_together_migrate_and_declare_safely(db: &Db) {
    let start = || {
        let store = db.open();
        store.declare_calendar("c", "SUN".parse().unwrap()).unwrap();
        store.store_job(Job::new("a"), IfExists::Replace).unwrap();
        store.store_trigger(once("a"), IfExists::Replace).unwrap();
        store
            .declare_group(
                "app",
                ["a", "b"].map(|name| (Job::new(name), Trigger::new(name, "@daily").unwrap())),
            )
            .unwrap();
    };
    std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(start))));
    assert_eq!(
        ["jobs", "triggers", "calendars"].map(|table| db.count(&format!("quartzite_{table}"))),
        [2, 3, 1]
    );
}

fn shards_spread_over_instances_and_interrupts_reach_them_all(db: &Db) {
    let build = |()| {
        Scheduler::builder(db.open())
            .workers(2)
            .handler("j", |run| Ok(run.sleep(secs(3600))?))
            .build()
            .unwrap()
    };
    let schedulers = [(); 3].map(build);
    schedulers.iter().for_each(|scheduler| scheduler.start().unwrap());
    let operator = db.open();
    operator.schedule(Job::new("j").shards(6).concurrency(Concurrency::PerJob), once("t")).unwrap();
    eventually("all run", || db.outcomes("j") == ["RUNNING"; 6]);
    assert_eq!(db.value("SELECT count(DISTINCT instance) FROM quartzite_runs"), "3");
    assert_eq!(operator.interrupt_job("j").unwrap().interrupted, 6);
    eventually("all have stopped", || db.state("t") == "COMPLETE");
    assert_eq!(db.outcomes("j"), ["CANCELLED"; 6]);
}

fn after_an_outage_the_first_instance_back_waits_for_the_others(db: &Db) {
    let proxies = [(); 2].map(|()| Proxy::new(&db.location));
    // A longer lease than the other's, so that it is sure to be still waiting when that is back.
    let first = JobStore::options().lease(LEASE * 3).open(&proxies[0].url).unwrap();
    let (work, news) = stubborn();
    let first = Scheduler::builder(first).handler("k", work.clone()).build().unwrap();
    let second = Scheduler::builder(leased(&proxies[1].url)).handler("j", work).build().unwrap();
    for (scheduler, job) in [(&first, "k"), (&second, "j")] {
        scheduler.schedule(Job::new(job), once(job)).unwrap();
        scheduler.start().unwrap();
        assert_eq!(news.recv_timeout(PATIENCE), Ok("begun"));
    }
    proxies.iter().for_each(|proxy| proxy.set_silent(true));
    assert_eq!([(); 2].map(|()| news.recv_timeout(PATIENCE)), [Ok("stopped"); 2]);
    proxies[0].set_silent(false);
    eventually("the first is back", || db.outcomes("k") == ["SUCCEEDED"]);
    // A sweep heals this, so it has had its chance to recover the other's run too.
    first.schedule(Job::new("nobodys"), once("stuck")).unwrap();
    db.sql("SET LOCAL quartzite.own = on; UPDATE quartzite_triggers SET trigger_state = 'BLOCKED' WHERE trigger_name = 'stuck'");
    eventually("it has swept", || db.state("stuck") == "WAITING");
    proxies[1].set_silent(false);
    eventually("the second is back", || db.state("j") == "COMPLETE");
    assert_eq!(db.outcomes("j"), ["SUCCEEDED"]);
}
