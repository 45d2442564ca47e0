//! Whatever is put into the public cells of one trigger and one job, past the schema's checks or
//! not, every call still works and another trigger still fires.

#![no_main]

use std::sync::{LazyLock, Mutex};

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use quartzite::chrono::DateTime;
use quartzite::rusqlite::Connection;
use quartzite::rusqlite::types::Value;
use quartzite::testing::ManualClock;
use quartzite::{Completion, Durability, Fired, Instance, JobQuery, JobStore, RunQuery, TriggerQuery};

const NOW: i64 = 1_900_000_000_000;

const TRIGGER_COLUMNS: &str = "trigger_name trigger_group job_name job_group schedule time_zone start_time end_time repeat_count \
    calendar_name misfire_policy priority job_data trigger_state next_fire_time prev_fire_time error";
const JOB_COLUMNS: &str = "handler job_data description concurrency when_busy recover max_retries retry_delay_ms timeout_ms shards \
    shard_parameters on_success on_failure";

#[derive(Arbitrary, Debug)]
enum Cell {
    Null,
    Integer(i64),
    Small(i8),
    AroundNow(i32),
    Real(f64),
    Text(String),
    Blob(Vec<u8>),
}

impl From<Cell> for Value {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Null => Self::Null,
            Cell::Integer(number) => Self::Integer(number),
            Cell::Small(number) => Self::Integer(number.into()),
            Cell::AroundNow(offset) => Self::Integer(NOW + i64::from(offset)),
            Cell::Real(number) => Self::Real(number),
            Cell::Text(text) => Self::Text(text),
            Cell::Blob(bytes) => Self::Blob(bytes),
        }
    }
}

struct Rig {
    store: JobStore,
    instance: Instance,
    shell: Connection,
    _folder: tempfile::TempDir,
}

static RIG: LazyLock<Mutex<Rig>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("fuzz.db");
    let clock = ManualClock::new(DateTime::from_timestamp_millis(NOW).unwrap());
    let store = JobStore::options().durability(Durability::Relaxed).clock(clock).open(&path).unwrap();
    let shell = Connection::open(&path).unwrap();
    shell.set_prepared_statement_cache_capacity(64);
    shell.execute_batch("PRAGMA synchronous = OFF; PRAGMA ignore_check_constraints = ON").unwrap();
    Mutex::new(Rig { instance: store.register_instance("fuzz", ["h"]).unwrap(), store, shell, _folder: folder })
});

libfuzzer_sys::fuzz_target!(|edits: Vec<(u8, Cell)>| {
    let Rig { store, instance, shell, .. } = &*RIG.lock().unwrap();
    for sql in [
        "DELETE FROM quartzite_pending_runs",
        "DELETE FROM quartzite_finished_runs",
        "DELETE FROM quartzite_firings",
        "DELETE FROM quartzite_triggers",
        "DELETE FROM quartzite_jobs",
        "INSERT INTO quartzite_jobs (job_name, handler) VALUES ('odd', 'h'), ('bystander', 'h')",
        "INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('bystander', 'bystander', 'once'), ('odd', 'odd', 'every 1s')",
    ] {
        shell.prepare_cached(sql).unwrap().execute([]).unwrap();
    }
    let trigger = TRIGGER_COLUMNS.split(' ').map(|column| format!("triggers SET {column} = ? WHERE trigger_name <> 'bystander'"));
    let job = JOB_COLUMNS.split(' ').map(|column| format!("jobs SET {column} = ? WHERE job_name = 'odd'"));
    let targets: Vec<String> = trigger.chain(job).collect();
    for (target, cell) in edits.into_iter().take(8) {
        let sql = format!("UPDATE quartzite_{}", targets[usize::from(target) % targets.len()]);
        shell.prepare_cached(&sql).unwrap().execute([Value::from(cell)]).ok();
    }

    assert_eq!(store.triggers(&TriggerQuery::new()).unwrap().len(), 2);
    assert_eq!(store.jobs(&JobQuery::new()).unwrap().len(), 2);
    store.upcoming("odd", 3).ok();
    for acquired in store.acquire_next_triggers(instance, store.now(), 9).unwrap() {
        if let Fired::Started(firing) = store.trigger_fired(instance, &acquired).unwrap() {
            assert!(store.triggered_job_complete(&firing, Completion::failed("on purpose")).unwrap());
        }
    }
    store.health().unwrap();
    assert!(!store.runs(&RunQuery::new().trigger("bystander")).unwrap().is_empty());
});
