//! A change of format: what it waits for, what it keeps, and what happens to those who had the store open.

use std::fs::File;
use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};

use quartzite::{Error, Event, JobStore};

use crate::formats::load_format_1;
use crate::support::{Child, Db, PATIENCE, World, assert_fails, eventually};

on_every_database!(
    a_migration_names_the_live_schedulers_that_it_waits_for,
    a_scheduler_of_format_1_cannot_register_after_a_migration,
    a_migration_reports_every_step_and_a_new_store_none,
    a_kill_at_any_point_of_a_migration_loses_nothing,
    a_migration_keeps_what_the_application_has_built_on_the_tables,
    what_cannot_be_carried_over_is_named_and_stops_the_migration,
    no_id_is_used_again_after_a_migration,
    reading_never_migrates_or_writes,
    a_newer_format_stops_a_scheduler_and_every_handle,
);

fn is_postgres(db: &Db) -> bool {
    db.location.starts_with("postgres:")
}

fn format(db: &Db) -> String {
    db.value("SELECT value FROM quartzite_meta WHERE name = 'format'")
}

fn hold_lock_file(location: &str) -> File {
    let file = File::create(format!("{location}-instance-00000000aa")).unwrap();
    file.lock().unwrap();
    file
}

/// The statement with which a scheduler of format 1 registers.
fn register_as_format_1(db: &Db) -> Result<(), String> {
    db.try_sql(if is_postgres(db) {
        "INSERT INTO quartzite_instances (instance, handlers, started_time, lease_ms, renewed_time)
         VALUES ('web-00000000aa', '[]', 0, 600000, quartzite_millis(clock_timestamp())) ON CONFLICT DO NOTHING"
    } else {
        "INSERT INTO quartzite_instances (instance, handlers, started_time) VALUES ('web-00000000aa', '[]', 0)"
    })
}

fn a_migration_names_the_live_schedulers_that_it_waits_for(db: &Db) {
    load_format_1(db);
    register_as_format_1(db).unwrap();
    let lock = (!is_postgres(db)).then(|| hold_lock_file(&db.location));
    assert_fails(JobStore::open(&db.location), "running it: web-00000000aa; stop them");
    assert_eq!(format(db), "1");
    match lock {
        Some(lock) => lock.unlock().unwrap(),
        None => db.sql("UPDATE quartzite_instances SET renewed_time = 0"),
    }
    drop(db.open());
    assert_eq!((format(db).as_str(), db.count("quartzite_instances")), ("2", 0));
}

#[test]
fn a_scheduler_that_starts_during_a_migration_undoes_it() {
    let db = &Db::sqlite("");
    load_format_1(db);
    let (location, lock) = (db.location.clone(), Mutex::new(None));
    let options = JobStore::options().on_migration(move |_, _| {
        lock.lock().unwrap().get_or_insert_with(|| hold_lock_file(&location));
    });
    assert_fails(options.open(&db.location), "jobs.db-instance-00000000aa; stop them");
    assert_eq!(format(db), "1");
}

fn a_scheduler_of_format_1_cannot_register_after_a_migration(db: &Db) {
    load_format_1(db);
    drop(db.open());
    assert_fails(register_as_format_1(db), "format");
}

fn a_migration_reports_every_step_and_a_new_store_none(db: &Db) {
    let steps = Arc::new(Mutex::new(Vec::new()));
    let seen = steps.clone();
    let options = JobStore::options()
        .on_migration(move |done, total| seen.lock().unwrap().push((done, total)));
    options.clone().open(&Db::sqlite("").location).unwrap();
    load_format_1(db);
    options.clone().open(&db.location).unwrap();
    options.open(&db.location).unwrap();
    let steps = steps.lock().unwrap();
    let total = steps[0].1;
    assert!(total > 5);
    assert_eq!(*steps, (0..=total).map(|done| (done, total)).collect::<Vec<_>>());
}

fn a_kill_at_any_point_of_a_migration_loses_nothing(db: &Db) {
    if let Some(percent) = Child::role() {
        let options = JobStore::options().on_migration(move |done, total| {
            if done == (total - 1) * percent.parse::<u64>().unwrap() / 100 {
                println!("under way");
                std::thread::sleep(PATIENCE);
            }
        });
        return drop(options.open(&db.location));
    }
    load_format_1(db);
    let tables = ["meta", "jobs", "triggers", "pauses", "pending_runs", "running_runs", "runs"];
    let contents =
        || tables.map(|table| db.rows(&format!("SELECT * FROM quartzite_{table} ORDER BY 1, 2")));
    let before = contents();
    for percent in ["10", "50", "100"] {
        let mut child = Child::spawn(db, percent);
        child.expect("under way");
        child.kill();
        assert_eq!(contents(), before);
    }
    drop(db.open());
    assert_eq!((format(db).as_str(), db.count("quartzite_runs")), ("2", 24));
}

fn a_migration_keeps_what_the_application_has_built_on_the_tables(db: &Db) {
    load_format_1(db);
    db.sql(
        "CREATE TABLE audit (name TEXT);
         CREATE TABLE owners (id BIGINT REFERENCES quartzite_triggers (trigger_id) ON DELETE CASCADE);
         INSERT INTO owners SELECT trigger_id FROM quartzite_triggers WHERE trigger_name = 'count';
         ALTER TABLE quartzite_triggers ADD COLUMN tenant TEXT NOT NULL DEFAULT 'nobody';
         UPDATE quartzite_triggers SET tenant = 'acme' WHERE trigger_name = 'count';
         CREATE INDEX by_tenant ON quartzite_triggers (tenant, schedule);
         CREATE VIEW everything AS SELECT * FROM quartzite_triggers;
         CREATE VIEW quartzite_acme AS SELECT trigger_name FROM everything WHERE tenant = 'acme';
         CREATE VIEW failures AS SELECT run_id FROM quartzite_runs WHERE outcome = 'FAILED'",
    );
    db.sql(if is_postgres(db) {
        "CREATE FUNCTION note() RETURNS TRIGGER LANGUAGE plpgsql AS $$ BEGIN INSERT INTO audit VALUES (NEW.trigger_name); RETURN NULL; END $$;
         CREATE TRIGGER quartzite_audit AFTER UPDATE OF priority ON quartzite_triggers FOR EACH ROW EXECUTE FUNCTION note()"
    } else {
        "CREATE TRIGGER quartzite_audit AFTER UPDATE OF priority ON quartzite_triggers
         BEGIN INSERT INTO audit VALUES (NEW.trigger_name); END"
    });
    drop(db.open());

    assert_eq!(
        (db.value("SELECT * FROM quartzite_acme").as_str(), db.count("failures")),
        ("count", 2)
    );
    assert_eq!((db.count("audit"), db.count("owners")), (0, 1));
    db.set("count", "priority = 3");
    assert_eq!(db.rows("SELECT DISTINCT name FROM audit"), ["count"]);
    let enforce = if is_postgres(db) { "" } else { "PRAGMA foreign_keys = ON;" };
    db.sql(&format!("{enforce} DELETE FROM quartzite_triggers WHERE trigger_name = 'count'"));
    assert_eq!(db.count("owners"), 0);
    db.sql("DROP INDEX by_tenant; DROP VIEW quartzite_acme");
    // What the application drops is not taken for damage.
    JobStore::options().read_only().open(&db.location).unwrap();
}

fn what_cannot_be_carried_over_is_named_and_stops_the_migration(db: &Db) {
    load_format_1(db);
    db.sql(if is_postgres(db) {
        "CREATE VIEW peek AS SELECT run_id FROM quartzite_pending_runs WHERE hold = 2"
    } else {
        "CREATE INDEX peek ON quartzite_pending_runs (hold)"
    });
    assert_fails(JobStore::open(&db.location), " peek ");
    assert_eq!(format(db), "1");
}

fn no_id_is_used_again_after_a_migration(db: &Db) {
    load_format_1(db);
    let ids = || {
        [("trigger_id", "triggers"), ("job_id", "jobs"), ("run_id", "runs")].map(|(id, table)| {
            db.value(&format!("SELECT max({id}) FROM quartzite_{table}")).parse::<i64>().unwrap()
        })
    };
    let before = ids();
    db.sql("DELETE FROM quartzite_triggers; DELETE FROM quartzite_jobs");
    let world = World::new(db);
    world.add("new", "once");
    world.run(0);
    assert!(ids().iter().zip(before).all(|(&now, before)| now > before), "{:?} {before:?}", ids());
}

fn reading_never_migrates_or_writes(db: &Db) {
    load_format_1(db);
    let read = || JobStore::options().read_only().open(&db.location);
    assert_fails(read(), "run `quartzite init`");
    assert_eq!(format(db), "1");
    drop(db.open());
    assert!(read().unwrap().trigger("count").unwrap().is_some());
    assert_fails(read().unwrap().pause_trigger("count"), "opened read-only");
}

fn a_newer_format_stops_a_scheduler_and_every_handle(db: &Db) {
    let (send, events) = channel();
    let world =
        World::with(db, |builder| builder.listener(move |event| _ = send.send(event.clone())));
    let handle = db.open();
    world.add("tick", "every 1s");
    world.add_for(World::sleeper("slow", 500), "slow", "once");
    world.run(1);
    db.sql("UPDATE quartzite_meta SET value = '3' WHERE name = 'format'");
    let runs = db.rows("SELECT * FROM quartzite_runs ORDER BY run_id");
    world.run(5);

    eventually("it has stopped firing", || !world.is_firing());
    let events: Vec<Event> = events.iter().collect();
    assert!(matches!(
        events[events.len() - 3..],
        [Event::StoreError(Error::FormatChanged { .. }), Event::ShuttingDown, Event::Stopped]
    ));
    assert_fails(world.run_until_signal(), "now has format 3");
    assert_fails(world.health(), "now has format 3");
    assert_fails(handle.pause_trigger("tick"), "now has format 3");
    if !is_postgres(db) {
        assert_fails(handle.within(&db.connect(), |_| Ok(())), "now has format 3");
    }
    db.sql("ALTER TABLE quartzite_pending_runs RENAME TO elsewhere");
    assert_fails(handle.pause_trigger("tick"), "now has format 3");
    assert_eq!(db.rows("SELECT * FROM quartzite_runs ORDER BY run_id"), runs);
}

#[cfg(feature = "postgres")]
mod locks_and_roles {
    use super::*;

    on_postgres!(
        a_call_that_waited_for_a_migration_sees_the_new_format,
        a_migration_keeps_grants_and_owners_and_extends_them_to_what_is_new,
    );

    fn a_call_that_waited_for_a_migration_sees_the_new_format(db: &Db) {
        let store = db.open();
        let pause = || store.pause(quartzite::Scope::All).map(drop);
        // Their statements are then prepared, as those of a handle that has long been open are.
        pause()
            .and_then(|()| store.pauses())
            .and_then(|_| store.resume(quartzite::Scope::All))
            .unwrap();
        db.sql("BEGIN; LOCK TABLE quartzite_meta; UPDATE quartzite_meta SET value = '3' WHERE name = 'format'");
        std::thread::scope(|scope| {
            let calls = [scope.spawn(|| store.pauses().map(drop)), scope.spawn(pause)];
            eventually("a call waits", || {
                db.count("pg_locks WHERE NOT granted AND relation = 'quartzite_meta'::regclass") > 0
            });
            db.sql("COMMIT");
            for call in calls {
                assert_fails(call.join().unwrap(), "now has format 3");
            }
        });
        assert_eq!(db.count("quartzite_pauses"), 0);
    }

    fn a_migration_keeps_grants_and_owners_and_extends_them_to_what_is_new(db: &Db) {
        load_format_1(db);
        db.sql(
            "CREATE ROLE analyst; CREATE ROLE clerk LOGIN PASSWORD 'pw';
             GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO clerk;
             CREATE VIEW report WITH (security_barrier) AS SELECT * FROM quartzite_triggers;
             CREATE MATERIALIZED VIEW summary AS SELECT count(*) AS triggers FROM report;
             CREATE UNIQUE INDEX summary_key ON summary (triggers);
             COMMENT ON VIEW report IS 'for Mondays';
             GRANT SELECT ON quartzite_triggers TO analyst; ALTER VIEW report OWNER TO analyst;
             GRANT SELECT (trigger_name) ON report TO clerk; GRANT SELECT ON summary TO PUBLIC;
             DROP VIEW quartzite_overview",
        );
        let describe = || {
            db.rows(
                "SELECT relname, relowner::regrole, reloptions, obj_description(oid), has_table_privilege('clerk', oid, 'SELECT'),
                        has_any_column_privilege('clerk', oid, 'SELECT')
                 FROM pg_class WHERE relname IN ('report', 'summary', 'summary_key') ORDER BY 1",
            )
        };
        let before = describe();
        let (_, server) = db.location.split_once('@').unwrap();
        let as_clerk = format!("postgres://clerk:pw@{server}");
        assert_fails(JobStore::open(&as_clerk), "run `quartzite init` as app");
        drop(db.open());
        assert_eq!((describe(), db.value("SELECT * FROM summary")), (before, "16".into()));
        let closed = r"SELECT relname FROM pg_class WHERE relname LIKE 'quartzite\_%' AND relkind IN ('r', 'v')
                       AND NOT has_table_privilege('clerk', oid, 'DELETE')";
        assert_eq!(db.rows(closed), [""; 0]);
        JobStore::open(&as_clerk).unwrap().pause_trigger("count").unwrap();
    }
}
