//! Storing one-off work, by the API and by SQL.

use quartzite::{Concurrency, Enqueue, FiringId, IfPending, Job, Outcome, Scope};

use super::fixtures::{backlog, outcome, start_of, starts, with_workers};
use crate::support::{Db, World, assert_fails, secs, t0};

on_every_database!(
    the_api_and_sql_enqueue_the_same_run,
    an_enqueue_is_committed_or_rolled_back_with_its_transaction,
    a_bulk_enqueue_stores_all_or_none_and_answers_in_order,
    a_key_keeps_the_first_run_or_replaces_it,
    a_key_is_held_under_a_pause_and_free_once_its_run_starts_or_is_cancelled,
    a_bad_enqueue_says_what_is_wrong_and_stores_nothing,
    an_enqueued_firing_runs_every_shard,
    the_enqueued_firings_of_a_per_job_job_go_one_at_a_time,
    removing_a_job_cancels_what_was_enqueued,
);

fn by_sql(db: &Db, columns: &str, values: &str) -> Result<(), String> {
    db.try_sql(&format!("INSERT INTO quartzite_enqueue ({columns}) VALUES ({values})"))
}

fn outputs(db: &Db) -> Vec<String> {
    db.rows("SELECT output FROM quartzite_runs ORDER BY run_id")
}

fn the_api_and_sql_enqueue_the_same_run(db: &Db) {
    let world = with_workers(db, 2);
    let job = Job::new(("mail", "send")).handler("echo").queue("of job");
    world.declare_job(job.clone().data(&serde_json::json!({"a": 1, "b": 1})).unwrap()).unwrap();
    world.run(0);
    let request = Enqueue::new(job.key).data(&serde_json::json!({"b": 2})).unwrap();
    let values = format!(r#"' send ', 'mail', '{{"b": 2}}', {}"#, World::millis(30));
    world.enqueue(request.clone().delay(secs(30))).unwrap();
    by_sql(db, "job_name, job_group, job_data, due_time", &values).unwrap();
    world.enqueue(request.at(t0() + secs(30)).queue("own")).unwrap();
    by_sql(db, "job_name, job_group, job_data, due_time, queue", &format!("{values}, 'own'"))
        .unwrap();
    assert_eq!(db.count("quartzite_enqueue"), 4);
    world.run(60);
    let runs = db.rows("SELECT queue, started_time, output FROM quartzite_runs ORDER BY run_id");
    let expected = |queue| format!(r#"{queue}|{}|{{"a":1,"b":2}}"#, World::millis(30));
    assert_eq!(runs, ["of job", "of job", "own", "own"].map(expected));
    assert_eq!((db.count("quartzite_enqueue"), db.count("quartzite_triggers")), (0, 0));
    assert_eq!(db.count("quartzite_changes"), 0);
}

fn an_enqueue_is_committed_or_rolled_back_with_its_transaction(db: &Db) {
    let world = with_workers(db, 1);
    world.declare_job(Job::new("echo")).unwrap();
    world.run(0);
    for (data, end) in [(1, "ROLLBACK"), (2, "COMMIT")] {
        db.sql(&format!(
            "BEGIN; INSERT INTO quartzite_enqueue (job_name, job_data, unique_key) VALUES ('echo', '{data}', 'k'); {end}"
        ));
        world.run(1);
    }
    for (data, end) in [(3, "ROLLBACK"), (4, "COMMIT")] {
        let request = Enqueue::new("echo").data(&data).unwrap().unique("k");
        #[cfg(feature = "postgres")]
        if db.location.starts_with("postgres") {
            use quartzite::postgres::{Client, NoTls};
            let mut client = Client::connect(&db.location, NoTls).unwrap();
            let mut tx = client.transaction().unwrap();
            world.within_postgres(&mut tx, |changes| changes.enqueue(request)).unwrap();
            if end == "COMMIT" { tx.commit() } else { tx.rollback() }.unwrap();
            continue;
        }
        let connection = db.connect();
        connection.execute_batch("BEGIN IMMEDIATE").unwrap();
        world.within(&connection, |changes| changes.enqueue(request)).unwrap();
        connection.execute_batch(end).unwrap();
    }
    world.run(1);
    assert_eq!(outputs(db), ["2", "4"]);
}

fn a_bulk_enqueue_stores_all_or_none_and_answers_in_order(db: &Db) {
    let world = with_workers(db, 8);
    world.declare_job(Job::new("echo")).unwrap();
    let request = |i: usize| {
        let request = Enqueue::new("echo").data(&i).unwrap();
        if i % 500 == 1 { request.unique("shared") } else { request }
    };
    let with_a_typo = (0..1200).map(request).chain([Enqueue::new("ehco")]);
    assert_fails(world.enqueue_all(with_a_typo), "ehco");
    assert_eq!((world.enqueue_all([]).unwrap(), db.count("quartzite_runs")), (vec![], 0));

    let firings = world.enqueue_all((0..1200).map(request)).unwrap();
    world.run(0);
    assert_eq!(db.count("quartzite_runs WHERE outcome = 'SUCCEEDED'"), 1198);
    for (index, output) in [(0, 0), (1, 1), (501, 1), (999, 999), (1001, 1), (1199, 1199)] {
        assert_eq!(world.firing(firings[index]).unwrap().unwrap().output, Some(output.to_string()));
    }
}

fn a_key_keeps_the_first_run_or_replaces_it(db: &Db) {
    let world = with_workers(db, 2);
    world.declare_job(Job::new("echo")).unwrap();
    let api = |key: &str, due: i64, if_pending: IfPending| {
        let request = Enqueue::new("echo").data(&due).unwrap().at(t0() + secs(due as u64));
        world.enqueue(request.unique(key).if_pending(if_pending)).unwrap();
    };
    let sql = |key: &str, due: i64, if_pending: IfPending| {
        let values = format!("'echo', '{due}', {}, ' {key} ', '{if_pending}'", World::millis(due));
        by_sql(db, "job_name, job_data, due_time, unique_key, if_pending", &values).unwrap();
    };
    type Route<'a> = &'a dyn Fn(&str, i64, IfPending);
    let routes: [Route; 2] = [&api, &sql];
    let mut expected = Vec::new();
    for (first, second) in [(0, 0), (0, 1), (1, 0), (1, 1)] {
        for (if_pending, due, runs_at) in
            [(IfPending::Keep, 5, 20), (IfPending::Replace, 30, 30), (IfPending::Replace, 5, 5)]
        {
            let key = expected.len().to_string();
            routes[first](&key, 20, IfPending::Keep);
            world.run(0);
            routes[second](&key, due, if_pending);
            expected.push(format!("{runs_at}|{}", World::millis(runs_at)));
        }
    }
    world.run(60);
    assert_eq!(
        db.rows("SELECT output, started_time FROM quartzite_runs ORDER BY run_id"),
        expected
    );
}

fn a_key_is_held_under_a_pause_and_free_once_its_run_starts_or_is_cancelled(db: &Db) {
    let world = with_workers(db, 4);
    world.declare_job(World::sleeper("index", 10)).unwrap();
    world.declare_job(Job::new("ok")).unwrap();
    let enqueue = |job| world.enqueue(Enqueue::new(job).unique(7)).unwrap();
    let first = enqueue("index");
    assert_ne!(enqueue("ok"), first, "each job has its own keys");
    world.pause(Scope::All).unwrap();
    world.run(1);
    assert_eq!(enqueue("index"), first);
    world.enqueue(Enqueue::new("index").unique(7).if_pending(IfPending::Replace)).unwrap();
    world.run(1);
    world.lift(Scope::All).unwrap();
    world.run(1);
    let second = world.enqueue(Enqueue::new("index").unique(7).delay(secs(1))).unwrap();
    world.cancel(second).unwrap();
    let third = enqueue("index");
    world.run(0);
    assert_eq!([first, second, third].map(|one| start_of(&world, one)), [Some(2), None, Some(3)]);
}

fn a_bad_enqueue_says_what_is_wrong_and_stores_nothing(db: &Db) {
    let store = db.open();
    store.declare_job(Job::new("ok")).unwrap();
    let (long, huge) = ("x".repeat(201), "x".repeat(1 << 20));
    let ok = || Enqueue::new("ok");
    assert_fails(store.enqueue(Enqueue::new("typo")), "typo");
    assert_fails(by_sql(db, "job_name", "'typo'"), "no such job");
    assert_fails(by_sql(db, "job_name", "NULL"), "no such job");
    assert_fails(store.enqueue(ok().unique(&long)), "200");
    assert_fails(store.enqueue(ok().queue(&long)), "200");
    assert_fails(store.enqueue(ok().if_pending(IfPending::Replace)), "needs a unique key");
    assert_fails(store.enqueue(ok().delay(std::time::Duration::MAX)), "due time");
    assert_fails(ok().data(&huge).and_then(|request| store.enqueue(request)), "data");
    for (column, value, words) in [
        ("job_group", "'other'".into(), "no such job"),
        ("unique_key", format!("'{long}'"), "200 characters"),
        ("queue", format!("'{long}'"), "200 characters"),
        ("if_pending", "'replace'".into(), "needs a unique_key"),
        ("if_pending", "'skip'".into(), "keep or replace"),
        ("due_time", "1930000000".into(), "Unix milliseconds"),
        ("priority", "2147483648".into(), "2147483647"),
        ("job_data", format!("'\"{huge}\"'"), "1 MiB"),
    ] {
        assert_fails(by_sql(db, &format!("job_name, {column}"), &format!("'ok', {value}")), words);
    }
    assert_eq!(db.count("quartzite_runs"), 0);
}

/// SQLite 3.26 may lack the JSON functions, so the statement cannot refuse it.
#[test]
fn on_sqlite_data_that_is_not_json_fails_its_run_and_raises_the_alarm() {
    let db = &Db::sqlite("");
    let world = World::with(db, |builder| builder.failure_job("alarm"));
    world.declare_job(Job::new("alarm").handler("ok")).unwrap();
    world.declare_job(Job::new("ok").max_retries(3).shards(2)).unwrap();
    by_sql(db, "job_name, job_data", "'ok', '{doc: 7}'").unwrap();
    let id = FiringId(db.value("SELECT firing_id FROM quartzite_enqueue").parse().unwrap());
    world.run(60);
    assert_eq!(db.outcomes("ok"), ["FAILED"]);
    let error = world.firing(id).unwrap().unwrap().error.unwrap();
    assert!(error.contains("not valid JSON") && error.contains("column 2"), "{error}");
    assert!(error.ends_with("{doc: 7}"), "the data is kept: {error}");
    assert_eq!(db.outcomes("alarm"), ["SUCCEEDED"]);
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn on_postgres_data_that_is_not_json_fails_its_statement() {
    let db = &Db::postgres("");
    db.open().declare_job(Job::new("ok")).unwrap();
    assert_fails(by_sql(db, "job_name, job_data", "'ok', '{doc: 7}'"), "json");
}

fn an_enqueued_firing_runs_every_shard(db: &Db) {
    let world = with_workers(db, 2);
    world.declare_job(Job::new("ok")).unwrap();
    world.declare_job(World::sleeper("split", 1).shards(3).on_success("ok")).unwrap();
    let firing = world.enqueue(Enqueue::new("split").data(&10).unwrap().queue("own")).unwrap();
    world.run(15);
    assert_eq!(outcome(&world, firing), Outcome::Running);
    world.run(15);
    by_sql(db, "job_name, queue", "'split', 'own'").unwrap();
    world.run(15);
    assert_eq!(starts(&world, "split"), [0, 0, 10, 30, 30, 31]);
    assert_eq!(
        (starts(&world, "ok"), db.count("quartzite_runs WHERE queue = 'own'")),
        (vec![20, 32], 6)
    );
    let found = world.firing(firing).unwrap().unwrap();
    assert_eq!((found.outcome, found.runs.len()), (Outcome::Succeeded, 3));
}

fn the_enqueued_firings_of_a_per_job_job_go_one_at_a_time(db: &Db) {
    let world = with_workers(db, 8);
    let job = World::sleeper("serial", 10).concurrency(Concurrency::PerJob).shards(2);
    let firings = backlog(&world, job, 3);
    backlog(&world, World::sleeper("free", 10), 3);
    world.run(60);
    assert_eq!(starts(&world, "serial"), [0, 0, 10, 10, 20, 20]);
    assert_eq!(start_of(&world, firings[1]), Some(10));
    assert_eq!(starts(&world, "free"), [0, 0, 0]);
}

fn removing_a_job_cancels_what_was_enqueued(db: &Db) {
    let world = World::new(db);
    let removals: [&dyn Fn(); 2] =
        [&|| _ = world.remove_job("ok").unwrap(), &|| db.sql("DELETE FROM quartzite_jobs")];
    for remove in removals {
        world.declare_job(Job::new("ok")).unwrap();
        let firing = world.enqueue(Enqueue::new("ok").unique("k").delay(secs(60))).unwrap();
        remove();
        world.run(1);
        assert_eq!(outcome(&world, firing), Outcome::Cancelled);
    }
}
