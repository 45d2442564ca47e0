//! A store whose views, SQL triggers, functions or indexes have been damaged gets them back.

use quartzite::{JobStore, Scope};

use crate::support::{Db, World, assert_fails, eventually};

on_every_database!(
    opening_restores_logic_that_is_missing_disabled_or_altered,
    a_running_scheduler_restores_the_logic_and_fires_what_was_inserted_without_it,
    a_pause_that_was_entered_without_the_logic_holds,
    edits_that_were_made_without_the_logic_take_effect,
    a_running_build_leaves_another_builds_logic_alone,
);

fn is_postgres(db: &Db) -> bool {
    db.location.starts_with("postgres:")
}

fn catalog(db: &Db) -> Vec<String> {
    db.rows(if is_postgres(db) {
        "SELECT definition FROM pg_views WHERE schemaname = 'public'
         UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'
         UNION ALL SELECT pg_get_functiondef(oid) FROM pg_proc WHERE pronamespace = 'public'::regnamespace
         UNION ALL SELECT pg_get_triggerdef(oid) || tgenabled::TEXT FROM pg_trigger ORDER BY 1"
    } else {
        "SELECT sql FROM sqlite_master ORDER BY 1"
    })
}

/// Statements that take every SQL trigger out of force.
fn without_triggers(db: &Db) -> String {
    db.value(if is_postgres(db) {
        "SELECT format('ALTER TABLE %s DISABLE TRIGGER %I;', tgrelid::regclass, tgname) FROM pg_trigger
         WHERE NOT tgisinternal AND tgrelid IN (SELECT oid FROM pg_class WHERE relkind = 'r')"
    } else {
        "SELECT 'DROP TRIGGER ' || name || ';' FROM sqlite_master WHERE type = 'trigger'"
    })
}

fn has_triggers(db: &Db) -> bool {
    db.count(match is_postgres(db) {
        true => "pg_trigger WHERE tgenabled = 'O' AND tgrelid IN (SELECT oid FROM pg_class WHERE relkind = 'r')",
        false => "sqlite_master WHERE type = 'trigger'",
    }) > 0
}

fn opening_restores_logic_that_is_missing_disabled_or_altered(db: &Db) {
    drop(db.open());
    let whole = catalog(db);
    let mut damage = vec![
        without_triggers(db),
        "DROP VIEW quartzite_overview".into(),
        "DROP VIEW quartzite_overview; CREATE VIEW quartzite_overview AS SELECT 1 AS one".into(),
        "DROP INDEX quartzite_triggers_due; DROP INDEX quartzite_pending_runs_due".into(),
        "DROP INDEX quartzite_triggers_job; CREATE INDEX quartzite_triggers_job ON quartzite_triggers (schedule)".into(),
    ];
    if is_postgres(db) {
        damage.push("DROP FUNCTION quartzite_on_trigger_written CASCADE".into());
        damage
            .push("ALTER FUNCTION quartzite_on_trigger_written SET search_path = elsewhere".into());
    }
    for statements in damage {
        db.sql(&statements);
        assert_fails(
            JobStore::options().read_only().open(&db.location),
            "missing, disabled or altered",
        );
        assert_ne!(catalog(db), whole, "reading has restored it");
        drop(db.open());
        assert_eq!(catalog(db), whole, "{statements}");
    }
}

fn a_running_scheduler_restores_the_logic_and_fires_what_was_inserted_without_it(db: &Db) {
    let world = World::new(db);
    world.add("far", "@yearly");
    world.run(0);
    db.sql(&format!(
        "BEGIN; {} INSERT INTO quartzite_triggers (trigger_name, job_name, schedule, start_time) VALUES ('late', 'ok', 'once', {}); COMMIT",
        without_triggers(db),
        World::millis(0)
    ));
    eventually("the logic is back", || has_triggers(db));
    world.run(1);
    assert_eq!(db.outcomes("ok"), ["SUCCEEDED"]);
}

fn edits_that_were_made_without_the_logic_take_effect(db: &Db) {
    let world = World::new(db);
    world.store_calendar("off", "SUN".parse::<quartzite::Calendar>().unwrap()).unwrap();
    let nine = |name| quartzite::Trigger::new(name, "0 9 * * *").unwrap();
    for trigger in [nine("rescheduled"), nine("cleared"), nine("excluded").calendar("off")] {
        world.declare(quartzite::Job::new("ok"), trigger).unwrap();
    }
    world.declare(quartzite::Job::new("gone"), nine("orphaned")).unwrap();
    world.fire_job("gone").unwrap();
    drop(world);
    db.sql(&without_triggers(db));
    db.set("rescheduled", "schedule = '0 7 * * *'");
    db.set("cleared", "next_fire_time = NULL");
    db.sql("UPDATE quartzite_calendars SET excludes = 'MON'; DELETE FROM quartzite_jobs WHERE job_name = 'gone'");

    let world = World::new(db);
    world.run(0);
    let next_times = ["rescheduled", "cleared", "excluded"].map(|name| world.next(name));
    assert_eq!(next_times, [7, 9, 33].map(|hour| Some(hour * 3600)));
    assert_eq!(db.state("orphaned"), "ERROR");
    assert_eq!(db.outcomes("gone"), ["CANCELLED"]);
}

fn a_pause_that_was_entered_without_the_logic_holds(db: &Db) {
    let world = World::new(db);
    world.add("tick", "every 1s");
    world.run(0);
    db.sql(&format!(
        "BEGIN; {} INSERT INTO quartzite_pauses (scope) VALUES ('all'); COMMIT",
        without_triggers(db)
    ));
    eventually("the logic is back", || has_triggers(db));
    world.run(5);
    assert_eq!((world.starts("tick"), db.state("tick")), (vec![0], "PAUSED".into()));
    world.resume(Scope::All).unwrap();
    world.run(0);
    assert!(world.starts("tick").len() > 1);
}

fn a_running_build_leaves_another_builds_logic_alone(db: &Db) {
    let record = || -> serde_json::Value {
        let sql = match is_postgres(db) {
            true => "SELECT obj_description('quartzite_meta'::regclass)",
            false => "SELECT value FROM quartzite_meta WHERE name = 'logic'",
        };
        db.value(sql).parse().unwrap()
    };
    // The table stands for the other build's change to the catalog.
    let store = |record: &serde_json::Value| {
        match is_postgres(db) {
        true => db.sql(&format!("COMMENT ON TABLE quartzite_meta IS '{}'", record.to_string().replace('\'', "''"))),
        false => db.sql(&format!(
            "UPDATE quartzite_meta SET value = '{}' WHERE name = 'logic'; CREATE TABLE t (x); DROP TABLE t",
            record.to_string().replace('\'', "''")
        )),
    }
    };
    let world = World::new(db);
    world.run(0);
    let (ours, mut theirs) = (record(), record());
    theirs["source"] = 1.into();
    store(&theirs);
    world.run(1);
    assert_eq!(record(), theirs);
    drop(db.open());
    assert_eq!(record(), ours);

    theirs["release"] = serde_json::json!([999, 0, 0]);
    store(&theirs);
    drop(db.open());
    assert_eq!(record(), theirs);
    theirs["release"] = serde_json::json!([0, 0, 1]);
    store(&theirs);
    eventually("an earlier release's logic is replaced", || record() == ours);
}

#[test]
fn a_table_that_a_tool_has_rebuilt_gets_its_logic_back_and_the_applications_stays() {
    let db = &Db::sqlite("");
    drop(db.open());
    db.sql(
        "CREATE VIEW quartzite_mine AS SELECT * FROM quartzite_overview;
         CREATE TRIGGER mine INSTEAD OF DELETE ON quartzite_overview BEGIN SELECT 1; END",
    );
    let whole = catalog(db);
    let table = db.value("SELECT sql FROM sqlite_master WHERE name = 'quartzite_triggers'");
    db.sql(&format!(
        "PRAGMA legacy_alter_table = ON; ALTER TABLE quartzite_triggers RENAME TO old; {table};
         INSERT INTO quartzite_triggers SELECT * FROM old; DROP TABLE old"
    ));
    assert_ne!(catalog(db), whole);
    drop(db.open());
    assert_eq!(catalog(db), whole);
}

#[cfg(feature = "postgres")]
mod schemas_and_roles {
    use super::*;

    on_postgres!(
        the_functions_follow_a_schema_that_is_renamed,
        a_role_that_may_not_restore_the_logic_is_told_who_may,
    );

    fn the_functions_follow_a_schema_that_is_renamed(db: &Db) {
        World::new(db).add("t", "@daily");
        let name = db.value("SELECT current_database()");
        db.sql(&format!(
            "ALTER SCHEMA public RENAME TO jobs; ALTER DATABASE {name} SET search_path = jobs; SET search_path = jobs"
        ));
        let pause = "INSERT INTO quartzite_pauses (scope) VALUES ('all')";
        assert_fails(db.try_sql(pause), "does not exist");
        drop(db.open());
        db.sql(pause);
        assert_eq!(db.state("t"), "PAUSED");
    }

    fn a_role_that_may_not_restore_the_logic_is_told_who_may(db: &Db) {
        World::new(db).add("t", "@daily");
        db.sql("CREATE ROLE worker LOGIN PASSWORD 'pw'; GRANT ALL ON ALL TABLES IN SCHEMA public TO worker");
        let as_worker = format!("postgres://worker:pw@{}", db.location.split_once('@').unwrap().1);
        let store = JobStore::open(&as_worker).unwrap();
        db.sql("DROP VIEW quartzite_overview");
        let advice = "the role worker does not own its tables; run `quartzite init` as app";
        assert_fails(JobStore::open(&as_worker), advice);
        eventually("the open handle notices", || store.pause_trigger("t").is_err());
        assert_fails(store.pause_trigger("t"), advice);
        drop(db.open());
        store.pause_trigger("t").unwrap();
        db.sql("SET ROLE worker; SELECT * FROM quartzite_overview");
    }
}
