//! What is particular to PostgreSQL: leases, broken connections, TLS and real concurrency.

use std::sync::mpsc::channel;
use std::time::Duration;

use quartzite::postgres::{Client, NoTls};
use quartzite::{
    Concurrency, IfExists, Job, JobStore, MisfirePolicy, Run, Scheduler, Scope, Shutdown, Trigger,
};

use crate::support::proxy::Proxy;
use crate::support::server::{PASSWORD, Server};
use crate::support::{Child, Db, PATIENCE, World, assert_fails, eventually, secs, t0};

on_postgres!(
    three_processes_ride_out_a_kill_a_freeze_and_a_server_restart,
    a_healthy_run_outlasts_its_lease_and_so_does_a_slow_shutdown,
    an_instance_that_is_cut_off_stops_its_runs_and_its_late_results_are_refused,
    connections_that_drop_between_commit_and_reply_lose_and_double_nothing,
    instances_that_start_together_migrate_and_declare_safely,
    shards_spread_over_instances_and_interrupts_reach_them_all,
    a_group_pause_catches_triggers_that_are_being_added,
    a_pause_that_is_not_yet_committed_holds_its_row_and_no_other,
    changes_in_the_applications_transaction_share_its_fate,
    every_call_works_inside_a_runtime,
    the_password_is_in_no_message,
    a_newer_format_and_a_missing_one_are_refused,
    sslmode_means_what_it_does_to_libpq,
    a_row_that_stays_locked_holds_up_only_its_own_runs,
    a_trigger_that_is_added_during_a_calendars_edit_follows_it,
);

const LEASE: Duration = Duration::from_secs(2);

const WAITING_FOR_A_LOCK: &str =
    "pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'";

fn leased(url: &str) -> JobStore {
    JobStore::options().lease(LEASE).open(url).unwrap()
}

fn once(name: &str) -> Trigger {
    Trigger::new(name, "once").unwrap()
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

fn an_instance_that_is_cut_off_stops_its_runs_and_its_late_results_are_refused(db: &Db) {
    let (proxy, (send, stopped)) = (Proxy::new(&db.location), channel());
    let stubborn = move |run: &Run| Ok(send.send(run.sleep(secs(3600)).is_err())?);
    let cut_off = Scheduler::builder(leased(&proxy.url))
        .instance_name("cut-off")
        .handler("j", stubborn)
        .handler("k", |_| Ok(()));
    let cut_off = cut_off.build().unwrap();
    cut_off.schedule(Job::new("j"), once("t")).unwrap();
    cut_off.start().unwrap();
    eventually("it runs", || db.outcomes("j") == ["RUNNING"]);

    // The replacement fails unless the first run has been stopped by then.
    let stopped = std::sync::Mutex::new(stopped);
    let replacement = move |_: &Run| {
        assert!(stopped.lock().unwrap().try_recv()?);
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
    assert_eq!(operator.interrupt_job("j").unwrap(), 6);
    eventually("all have stopped", || db.state("t") == "COMPLETE");
    assert_eq!(db.outcomes("j"), ["CANCELLED"; 6]);
}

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
        std::thread::scope(|scope| {
            let pausing = scope.spawn(|| store.pause(Scope::trigger_group(group)).unwrap());
            eventually("the pause waits or is done", || {
                pausing.is_finished() || db.count(WAITING_FOR_A_LOCK) > 0
            });
            tx.commit().unwrap();
        });
        assert_eq!(db.state(group), "PAUSED");
    }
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

fn every_call_works_inside_a_runtime(db: &Db) {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (send, ran) = channel();
        let scheduler = Scheduler::builder(db.open())
            .handler("j", move |_| Ok(send.send(())?))
            .build()
            .unwrap();
        scheduler.start().unwrap();
        scheduler.transaction(|changes| changes.schedule(Job::new("j"), once("t"))).unwrap();
        ran.recv_timeout(PATIENCE).unwrap();
        assert_eq!(scheduler.health().unwrap().instances.len(), 1);
        drop(scheduler);
    });
    assert_eq!(db.outcomes("j"), ["SUCCEEDED"]);
}

fn the_password_is_in_no_message(db: &Db) {
    let url = &db.location;
    let store = db.open();
    assert!(!format!("{store:?} {}", store.location()).contains(PASSWORD));
    for (bad, reason) in [
        (url.replace(PASSWORD, &format!("{PASSWORD}x")), "password authentication failed"),
        (url.replace(PASSWORD, &format!("x@{PASSWORD}")), "%40"),
        (url.replace("/test", "/missing"), "does not exist"),
        (url.replace("postgres://", "postgress://"), "postgres:// URL"),
        (url.replace("@127.0.0.1", "").replace("app:", "127.0.0.1:"), "port"),
        (format!("host=127.0.0.1 password={PASSWORD}"), "write it as"),
        (format!("{url}?sslmode={PASSWORD}"), "sslmode must be"),
        (format!("{url}?password={PASSWORD}&nonsense=1"), "nonsense"),
    ] {
        let error = JobStore::open(&bad).unwrap_err();
        let message = format!("{error} {error:?}");
        assert!(message.contains(reason) && !message.contains(PASSWORD), "{message}");
    }
}

fn a_newer_format_and_a_missing_one_are_refused(db: &Db) {
    assert_fails(JobStore::options().must_exist().open(&db.location), "no Quartzite tables");
    drop(db.open());
    db.sql("UPDATE quartzite_meta SET value = '99' WHERE name = 'format'");
    assert_fails(JobStore::open(&db.location), "format 99");
}

fn sslmode_means_what_it_does_to_libpq(_: &Db) {
    let server = Server::new();
    let url = server.new_database();
    let open = |options: &str| {
        JobStore::open(format!(
            "{url}?{}",
            options.replace("FOLDER", server.folder.to_str().unwrap())
        ))
    };
    assert_fails(open("sslmode=require"), "TLS");

    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for name in ["ca", "other"] {
        server.run(
            "openssl",
            &format!("{request} -subj /CN={name} -keyout {name}.key -out {name}.crt"),
        );
    }
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost";
    server.run(
        "openssl",
        &format!(
            "{request} {leaf} -subj /CN=localhost -keyout data/server.key -out data/server.crt"
        ),
    );
    server.configure("ssl = on");
    std::fs::write(
        server.folder.join("data/pg_hba.conf"),
        "hostssl all all 127.0.0.1/32 scram-sha-256",
    )
    .unwrap();
    server.control("restart");

    for options in ["", "sslmode=require", "sslmode=verify-ca&sslrootcert=FOLDER/ca.crt"] {
        open(options).unwrap();
    }
    assert_fails(open("sslmode=disable"), "no encryption");
    assert_fails(open("sslmode=verify-ca&sslrootcert=FOLDER/other.crt"), "UnknownIssuer");
    assert_fails(open("sslmode=require&sslrootcert=FOLDER/other.crt"), "UnknownIssuer");
    assert_fails(open("sslmode=verify-full&sslrootcert=system"), "UnknownIssuer");
    assert_fails(open("sslmode=verify-full&sslrootcert=FOLDER/ca.crt"), "not valid for name");
    let by_name = url.replace("127.0.0.1", "localhost");
    JobStore::open(format!(
        "{by_name}?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={}/ca.crt",
        server.folder.display()
    ))
    .unwrap();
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
