//! Rows as table editors and CSV files bring them: saved whole, or with stray characters.

use quartzite::{Job, Scope, Trigger};

use crate::support::{Db, World, assert_fails, secs};

on_every_database!(
    a_stale_trigger_fires_no_time_twice_and_revives_no_one_shot,
    a_stale_trigger_lifts_no_pause,
    a_stale_trigger_with_only_its_public_cells_fires_no_time_twice,
    a_stale_job_undoes_no_edit,
    a_stale_pause_does_not_shorten_a_newer_one,
    a_fresh_row_can_be_saved_whole,
    a_byte_order_mark_or_carriage_return_makes_no_second_name,
    a_number_of_shards_out_of_range_is_refused,
);

const STALE: &str = "the row has changed since it was read";

fn is_postgres(db: &Db) -> bool {
    db.location.starts_with("postgres:")
}

/// The one row of a table, as an editor has read it.
struct Read<'d> {
    db: &'d Db,
    table: &'static str,
    key: &'static str,
    columns: String,
}

impl<'d> Read<'d> {
    fn new(db: &'d Db, table: &'static str, key: &'static str) -> Self {
        db.sql(&format!("DROP TABLE IF EXISTS seen; CREATE TABLE seen AS SELECT * FROM {table}"));
        let columns = db.rows(match is_postgres(db) {
            true => "SELECT column_name FROM information_schema.columns WHERE table_name = 'seen'",
            false => "SELECT name FROM pragma_table_info('seen')",
        });
        Self { db, table, key, columns: columns.join(", ") }
    }

    fn update(&self) -> Result<(), String> {
        let Self { db, table, columns, .. } = self;
        db.try_sql(&format!("UPDATE {table} SET ({columns}) = (SELECT {columns} FROM seen)"))
    }

    /// PostgreSQL has no `REPLACE`, and editors use this upsert for it.
    fn replace(&self) -> Result<(), String> {
        let Self { db, table, key, columns } = self;
        let rows = format!("INTO {table} ({columns}) SELECT {columns} FROM seen");
        let given = format!("excluded.{}", columns.replace(", ", ", excluded."));
        db.try_sql(&match is_postgres(db) {
            true => {
                format!("INSERT {rows} ON CONFLICT ({key}) DO UPDATE SET ({columns}) = ({given})")
            }
            false => format!("REPLACE {rows}"),
        })
    }

    #[track_caller]
    fn assert_is_refused(&self) {
        assert_fails(self.update(), STALE);
        assert_fails(self.replace(), STALE);
    }
}

fn read_trigger(db: &Db) -> Read<'_> {
    Read::new(db, "quartzite_triggers", "trigger_id")
}

fn a_stale_trigger_fires_no_time_twice_and_revives_no_one_shot(db: &Db) {
    let world = World::new(db);
    for (name, schedule, start) in [("repeats", "every 1h", 5), ("once", "once", 15)] {
        let trigger = Trigger::new(name, schedule).unwrap().start_time(world.now() + secs(5));
        world.declare(Job::new("ok"), trigger).unwrap();
        let read = read_trigger(db);
        world.run(10);
        read.assert_is_refused();
        world.run(0);
        assert_eq!(world.starts(name), [start]);
        world.remove_trigger(name).unwrap();
    }
}

fn a_stale_trigger_lifts_no_pause(db: &Db) {
    let world = World::new(db);
    world.add("t", "0 9 * * *");
    let pauses: [&dyn Fn(); 3] = [
        &|| db.set("t", "trigger_state = 'PAUSED'"),
        &|| _ = world.pause_trigger("t").unwrap(),
        &|| _ = world.pause(Scope::All).unwrap(),
    ];
    for pause in pauses {
        world.resume_trigger("t").unwrap();
        let read = read_trigger(db);
        pause();
        read.assert_is_refused();
        assert_eq!(db.state("t"), "PAUSED");
    }
}

fn a_stale_trigger_with_only_its_public_cells_fires_no_time_twice(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 1h");
    let columns = "schedule, trigger_state, next_fire_time, prev_fire_time".into();
    let read = Read { columns, ..read_trigger(db) };
    world.run(10);
    assert_fails(read.update(), STALE);
}

fn a_stale_job_undoes_no_edit(db: &Db) {
    let store = db.open();
    store.declare_job(Job::new("j")).unwrap();
    let edits: [&dyn Fn(); 2] =
        [&|| store.edit_job("j", |job| job.max_retries += 1).unwrap(), &|| {
            db.sql("UPDATE quartzite_jobs SET max_retries = max_retries + 1")
        }];
    for edit in edits {
        let read = Read::new(db, "quartzite_jobs", "job_id");
        edit();
        read.assert_is_refused();
    }
    assert_eq!(db.value("SELECT max_retries FROM quartzite_jobs"), "2");
}

fn a_stale_pause_does_not_shorten_a_newer_one(db: &Db) {
    db.open();
    let (soon, later) = (World::millis(60), World::millis(600));
    let enter =
        |until| format!("INSERT INTO quartzite_pauses (scope, until_time) VALUES ('all', {until})");
    for lengthen in [format!("UPDATE quartzite_pauses SET until_time = {later}"), enter(later)] {
        db.sql(&format!("DELETE FROM quartzite_pauses; {}", enter(soon)));
        let read = Read::new(db, "quartzite_pauses", "pause_id");
        db.sql(&lengthen);
        assert_fails(read.update(), STALE);
        // An insert may count as one more pause of the scope, which shortens nothing.
        if let Err(error) = read.replace() {
            assert!(error.contains(STALE), "{error}");
        }
        assert_eq!(db.rows("SELECT until_time FROM quartzite_pauses"), [later.to_string()]);
    }
}

fn a_fresh_row_can_be_saved_whole(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 1h");
    world.edit_job("ok", |job| job.max_retries = 1).unwrap();
    world.run(10);
    for (table, key, column) in [
        ("quartzite_triggers", "trigger_id", "priority"),
        ("quartzite_jobs", "job_id", "max_retries"),
    ] {
        for (save, value) in [(Read::update as fn(&_) -> _, 7), (Read::replace, 8)] {
            world.run(0);
            let read = Read::new(db, table, key);
            db.sql(&format!("UPDATE seen SET {column} = {value}"));
            save(&read).unwrap();
            assert_eq!(db.value(&format!("SELECT {column} FROM {table}")), value.to_string());
        }
    }
    world.run(3600);
    assert_eq!(world.starts("t"), [0, 3600]);
}

fn a_byte_order_mark_or_carriage_return_makes_no_second_name(db: &Db) {
    let world = World::new(db);
    world.store_calendar("off", "SUN".parse::<quartzite::Calendar>().unwrap()).unwrap();
    world.declare(Job::new("ok"), Trigger::new("t", "0 9 * * *").unwrap().calendar("off")).unwrap();
    db.sql(
        "INSERT INTO quartzite_calendars (calendar_name, excludes) VALUES ('\u{feff}off', '2031-03-03\r'), ('off\r', '\u{feff}2031-03-04');
         INSERT INTO quartzite_jobs (job_name, handler) VALUES ('\u{feff}csv', 'ok\r');
         INSERT INTO quartzite_triggers (trigger_name, job_name, schedule, calendar_name) VALUES ('\u{feff}a', 'csv', '0 9 * * *\r', 'off\r');
         INSERT INTO quartzite_triggers (trigger_name, job_name, schedule, time_zone) VALUES ('b', 'csv\r', '\u{feff}0 9 * * WED', 'UTC\r')",
    );
    assert_eq!(world.calendar_names().unwrap(), ["off"]);
    world.run(3 * 86_400);
    assert_eq!(db.rows("SELECT error FROM quartzite_triggers"), [""; 3]);
    assert_eq!(["t", "a", "b"].map(|name| world.starts(name)), [[2 * 86_400 + 9 * 3600]; 3]);
}

fn a_number_of_shards_out_of_range_is_refused(db: &Db) {
    db.open();
    let insert = |shards: i32| {
        db.try_sql(&format!("INSERT INTO quartzite_jobs (job_name, shards) VALUES ('j', {shards})"))
    };
    for shards in [0, -1, 10_001] {
        assert_fails(insert(shards), "from 1 to 10000");
    }
    insert(10_000).unwrap();
    assert_fails(db.try_sql("UPDATE quartzite_jobs SET shards = 0"), "from 1 to 10000");
}
