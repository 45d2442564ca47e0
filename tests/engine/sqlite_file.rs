//! What is particular to a SQLite file: opening, locks, other programs and the application's tables.

use std::process::Command;
use std::sync::mpsc::channel;
use std::time::Duration;

use quartzite::rusqlite::{Connection, TransactionBehavior};
use quartzite::testing::ManualClock;
use quartzite::{Error, Event, Job, JobStore, Outcome, Scope, Trigger};

use crate::support::{Child, Db, PATIENCE, World, assert_fails, eventually, secs, t0};

macro_rules! db {
    ($test:ident) => {
        &Db::sqlite(concat!(module_path!(), "::", stringify!($test)))
    };
    () => {
        &Db::sqlite("")
    };
}

fn files(db: &Db) -> Vec<String> {
    let mut names: Vec<_> = db
        .folder()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_file_that_is_not_a_database_or_is_newer_is_refused_untouched() {
    let db = db!();
    drop(db.open());
    db.sql("UPDATE quartzite_meta SET value = '99' WHERE name = 'format'; PRAGMA journal_mode = DELETE");
    let newer = std::fs::read(&db.location).unwrap();
    for (bytes, reason) in [
        (newer, "format 99"),
        (b"name,age\n".repeat(50), "not a SQLite database"),
        (b"x".to_vec(), "not a SQLite database"),
    ] {
        std::fs::write(&db.location, &bytes).unwrap();
        assert_fails(JobStore::open(&db.location), reason);
        assert!(std::fs::read(&db.location).unwrap() == bytes && files(db) == ["jobs.db"]);
    }
}

#[test]
fn must_exist_creates_nothing() {
    let db = db!();
    assert_fails(JobStore::options().must_exist().open(&db.location), "jobs.db");
    assert_fails(JobStore::open(db.folder().join("missing/jobs.db")), "No such file");
    assert_fails(JobStore::open(db.folder()), "not a file");
    assert_eq!(files(db), [""; 0]);
    db.sql("CREATE TABLE theirs (x)");
    assert_fails(JobStore::options().must_exist().open(&db.location), "no Quartzite tables");
    assert_eq!(db.value("PRAGMA journal_mode"), "delete");
}

#[test]
fn the_applications_tables_and_version_are_left_alone() {
    let db = db!();
    db.sql("CREATE TABLE customers (name); INSERT INTO customers VALUES ('acme'); PRAGMA user_version = 42");
    drop(db.open());
    assert_eq!(
        db.rows("SELECT name FROM sqlite_master WHERE name NOT LIKE '%quartzite_%' ORDER BY 1"),
        ["customers", "sqlite_sequence"]
    );
    assert_eq!(
        [
            db.value("PRAGMA user_version"),
            db.value("PRAGMA journal_mode"),
            db.value("SELECT * FROM customers")
        ],
        ["42", "wal", "acme"]
    );
}

#[cfg(unix)]
#[test]
fn a_new_file_is_private_and_a_clean_stop_leaves_only_it() {
    use std::os::unix::fs::PermissionsExt;
    let db = db!();
    let world = World::new(db);
    world.run(0);
    assert_eq!(files(db).len(), 4);
    for name in files(db) {
        assert_eq!(
            db.folder().join(&name).metadata().unwrap().permissions().mode() & 0o777,
            0o600,
            "{name}"
        );
    }
    drop(world);
    assert_eq!(files(db), ["jobs.db"]);
}

#[test]
fn processes_that_create_the_file_together_all_succeed() {
    let db = db!(processes_that_create_the_file_together_all_succeed);
    if let Some(name) = Child::role() {
        return db.open().declare(Job::new("j"), Trigger::once(name, t0())).unwrap();
    }
    let children: Vec<_> = (0..8).map(|i| Child::spawn(db, &format!("t{i}"))).collect();
    assert!(children.into_iter().all(|child| child.wait().success()));
    assert_eq!(db.count("quartzite_triggers"), 8);
}

#[test]
fn an_idle_scheduler_writes_nothing() {
    let db = db!();
    let world = World::new(db);
    world.add("far", "0 0 1 1 *");
    world.add("paused", "every 1s");
    world.add_for(Job::new("nobodys"), "stranded", "every 1s");
    world.pause_trigger("paused").unwrap();
    world.run(0);
    // While this holds the write lock, any attempt to take it would hang the scheduler.
    let locker = db.connect();
    locker.execute_batch("BEGIN IMMEDIATE").unwrap();
    (0..5).for_each(|_| world.run(3600));
    assert!(world.health().unwrap().last_error.is_none());
}

#[test]
fn the_file_and_its_wal_stop_growing() {
    let db = db!();
    let options = JobStore::options().keep_runs(2000);
    let world = World::on(db, ManualClock::new(t0()), options, |builder| builder);
    (0..50).for_each(|index| world.add(&format!("t{index}"), "every 1s"));
    let pages_after = |seconds| {
        world.run(seconds);
        db.value("PRAGMA page_count").parse::<u32>().unwrap()
    };
    let (early, late) = (pages_after(100), pages_after(300));
    assert_eq!(world.next("t0"), Some(401));
    assert!(late < early * 3 / 2, "{early} pages after 5,000 runs, and {late} after 20,000");
    let wal = std::fs::metadata(format!("{}-wal", db.location)).unwrap().len();
    assert!(wal <= 8 << 20, "the WAL has {wal} bytes");
}

#[test]
fn a_long_write_lock_is_warned_of_and_loses_nothing() {
    let db = db!();
    let (send, errors) = channel();
    let options = JobStore::options().busy_timeout(Duration::from_millis(20));
    let world = World::on(db, ManualClock::new(t0()), options, |builder| {
        builder.listener(move |event| {
            if let Event::StoreError(Error::Busy) = event {
                send.send(()).ok();
            }
        })
    });
    world.add_for(World::sleeper("slow", 5), "slow", "once");
    world.add("tick", "every 1s");
    world.run(0);
    let locker = db.connect();
    locker.execute_batch("BEGIN IMMEDIATE").unwrap();
    world.clock.jump(secs(30));
    errors.recv_timeout(PATIENCE).unwrap();
    assert!(matches!(world.pause_trigger("tick"), Err(Error::Busy)));
    assert!(world.health().unwrap().last_error.unwrap().message.contains("locked"));
    drop(locker);
    eventually("it goes on by itself", || db.outcomes("slow") == ["SUCCEEDED"]);
    world.run(1);
    assert_eq!(world.starts("tick"), [0, 30, 31]);
}

#[test]
fn a_failing_database_drops_no_result() {
    let db = db!();
    let world = World::new(db);
    world.add_for(World::sleeper("j", 5), "t", "once");
    world.run(0);
    db.sql("PRAGMA legacy_alter_table = ON; ALTER TABLE quartzite_run_counts RENAME TO hidden");
    world.clock.jump(secs(5));
    eventually("it has failed", || world.health().unwrap().last_error.is_some());
    assert_eq!(db.outcomes("j"), ["RUNNING"]);
    db.sql("PRAGMA legacy_alter_table = ON; ALTER TABLE hidden RENAME TO quartzite_run_counts");
    eventually("the result is stored", || db.outcomes("j") == ["SUCCEEDED"]);
}

#[cfg(unix)]
#[test]
fn a_file_that_is_moved_or_replaced_takes_no_writes_until_it_is_back() {
    let db = db!();
    let world = World::new(db);
    world.add("t", "every 1s");
    world.run(0);
    let aside = db.folder().join("aside.db");
    std::fs::rename(&db.location, &aside).unwrap();
    assert_fails(world.pause_trigger("t"), "deleted, moved or replaced");
    std::fs::write(&db.location, "").unwrap();
    assert_fails(world.pause_trigger("t"), "deleted, moved or replaced");
    std::fs::rename(&aside, &db.location).unwrap();
    world.run(1);
    assert_eq!(world.starts("t"), [0, 1]);
}

#[cfg(unix)]
#[test]
fn a_frozen_process_is_not_taken_for_dead() {
    let db = db!(a_frozen_process_is_not_taken_for_dead);
    if Child::role().is_some() {
        let world = World::new(db);
        world.add_for(World::sleeper("j", 5), "t", "once");
        world.run(0);
        println!("asleep");
        return world.run_until_signal().unwrap();
    }
    let mut child = Child::spawn(db, "scheduler");
    child.expect("asleep");
    child.signal("STOP");
    let world = World::new(db);
    world.run(86_400);
    assert_eq!((db.outcomes("j"), world.instances().unwrap().len()), (vec!["RUNNING".into()], 2));
}

#[cfg(unix)]
#[test]
fn an_instance_whose_lock_file_or_row_is_deleted_registers_again() {
    let db = db!();
    let world = World::new(db);
    world.add_for(World::sleeper("j", 5), "t", "once");
    world.run(0);
    std::fs::remove_file(
        db.folder().join(files(db).iter().find(|name| name.contains("instance")).unwrap()),
    )
    .unwrap();
    db.sql("DELETE FROM quartzite_instances");
    eventually("it is back", || {
        db.count("quartzite_instances") == 1 && world.instances().unwrap().len() == 1
    });
    world.run(5);
    assert_eq!(db.outcomes("j"), ["SUCCEEDED"]);
}

#[test]
fn replace_is_a_delete_and_an_insert_and_ignore_is_neither() {
    let db = db!();
    let world = World::new(db);
    for name in ["replaced", "ignored"] {
        world.add_for(Job::new(name).handler("fail").max_retries(1), name, "once");
    }
    world.run(0);
    for (verb, name) in [("REPLACE", "replaced"), ("INSERT OR IGNORE", "ignored")] {
        db.sql(&format!("{verb} INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('{name}', '{name}', '@yearly')"));
    }
    let twin = "INSERT OR IGNORE INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('ignored ', 'j', 'once')";
    assert_fails(db.try_sql(twin), "already exists");
    assert_fails(
        db.try_sql(
            "INSERT OR FAIL INTO quartzite_jobs (job_name, job_group) VALUES ('ignored', NULL)",
        ),
        "already exists",
    );
    world.run(60);
    assert_eq!(db.outcomes("replaced"), ["FAILED", "CANCELLED"]);
    assert_eq!(db.outcomes("ignored"), ["FAILED", "FAILED"]);
}

#[test]
fn cells_of_the_wrong_type_are_tidied_refused_or_hurt_only_their_row() {
    let db = db!();
    let world = World::new(db);
    for name in ["spreadsheet", "bytes", "huge", "fine"] {
        world.add(name, "every 10s");
    }
    db.sql(&format!(
        "PRAGMA recursive_triggers = ON;
         UPDATE quartzite_jobs SET recover = 'TRUE', timeout_ms = '', max_retries = ' 2 ';
         UPDATE quartzite_triggers SET end_time = '', repeat_count = '', priority = '7', job_data = CAST('{{}}' AS BLOB),
             next_fire_time = {}.4, trigger_state = 'waiting ' WHERE trigger_name = 'spreadsheet'",
        World::millis(5)
    ));
    db.set("bytes", "schedule = x'ff00fe'");
    db.set("huge", "priority = 1e15");
    assert_fails(
        db.try_sql("UPDATE quartzite_triggers SET start_time = '2031-03-04 09:00'"),
        "must be Unix milliseconds",
    );
    world.run(10);
    assert_eq!((world.starts("spreadsheet"), world.starts("fine")), (vec![5, 10], vec![0, 10]));
    assert_eq!(db.cell("bytes", "trigger_state, error"), "ERROR|schedule is not valid UTF-8");
    assert_eq!(
        db.cell("huge", "trigger_state, error"),
        "ERROR|priority 1000000000000000 is out of range"
    );
    assert_eq!(world.job("ok").unwrap(), Some(Job::new("ok").max_retries(2)));
    assert_eq!(db.value("PRAGMA integrity_check"), "ok");
}

#[test]
fn changes_in_the_applications_transaction_share_its_fate() {
    let db = db!();
    let world = World::new(db);
    world.add("old", "0 9 * * *");
    world.add("gone", "0 9 * * *");
    world.run(0);
    let mut app = db.connect();
    for commit in [false, true] {
        let tx = app.transaction_with_behavior(TransactionBehavior::Immediate).unwrap();
        let change = |changes: &mut quartzite::Changes| {
            changes.schedule(Job::new("welcome").handler("ok"), Trigger::new("new", "once")?)?;
            changes.reschedule("old", "0 10 * * *")?;
            changes.remove_trigger("gone")?;
            changes.pause(Scope::Trigger("old".into()))
        };
        assert_eq!(world.within(&tx, change).unwrap(), 1);
        let half_done = world.within(&tx, |changes| {
            changes.resume_trigger("old").and_then(|_| changes.pause_trigger("typo"))
        });
        assert_fails(half_done, "typo");
        assert_eq!(
            world.trigger("new").unwrap(),
            None,
            "reading does not wait, and sees nothing yet"
        );
        if commit { tx.commit() } else { tx.rollback() }.unwrap();
        let states = db.rows("SELECT trigger_name, trigger_state FROM quartzite_triggers WHERE trigger_name <> 'new' ORDER BY 1");
        assert_eq!(
            states,
            if commit { vec!["old|PAUSED"] } else { vec!["gone|WAITING", "old|WAITING"] }
        );
    }
    eventually("the commit is noticed", || world.scheduled("new", Outcome::Succeeded) == [0]);
    assert_eq!(world.next("old"), Some(10 * 3600));
    assert_fails(
        world.within(&Connection::open_in_memory().unwrap(), |changes| changes.pause(Scope::All)),
        "it is not to",
    );
}

#[test]
#[ignore = "needs the sqlite3 3.26 shell, named by QUARTZITE_OLD_SQLITE3"]
fn an_old_shell_can_read_and_edit_a_live_file() {
    let db = db!();
    let shell = |sql: &str| {
        let program =
            std::env::var("QUARTZITE_OLD_SQLITE3").expect("QUARTZITE_OLD_SQLITE3 names the shell");
        let output = Command::new(program)
            .args(["-cmd", ".timeout 5000", &db.location, sql])
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap().trim().to_owned();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    };
    let world = World::new(db);
    world.add("a", "every 10s");
    world.run(0);
    assert!(shell("SELECT sqlite_version()").unwrap().starts_with("3.26."));
    shell(&format!(
        "INSERT INTO quartzite_jobs (job_name, handler, concurrency, shards) VALUES ('j', 'ok', 'PER_JOB', '1');
         INSERT INTO quartzite_calendars VALUES ('c', 'SUN');
         INSERT INTO quartzite_triggers (trigger_name, job_name, schedule, priority, calendar_name, end_time)
         VALUES ('b', 'j', 'every 5s', '5', 'c', '{}');
         UPDATE quartzite_triggers SET trigger_state = 'paused' WHERE trigger_name = 'a'",
        World::millis(999)
    ))
    .unwrap();
    world.run(10);
    shell("UPDATE quartzite_triggers SET schedule = 'every 7s'; UPDATE quartzite_jobs SET max_retries = 1").unwrap();
    shell("INSERT INTO quartzite_pauses (scope) VALUES ('all'); DELETE FROM quartzite_pauses")
        .unwrap();
    assert_eq!(db.state("a"), "PAUSED");
    shell("UPDATE quartzite_triggers SET trigger_state = 'WAITING' WHERE trigger_name = 'a'")
        .unwrap();
    world.run(5);
    assert_eq!((world.starts("a"), world.starts("b")), (vec![0, 14], vec![0, 5, 10, 14]));
    assert_fails(
        shell("UPDATE quartzite_triggers SET trigger_state = 'WATING'"),
        "must be WAITING, PAUSED",
    );
    assert_fails(
        shell("UPDATE quartzite_triggers SET end_time = '2031-12-01'"),
        "Unix milliseconds",
    );
    let check = "DELETE FROM quartzite_triggers WHERE trigger_name = 'a'; SELECT count(*) FROM quartzite_runs;
                 SELECT trigger_name FROM quartzite_overview; PRAGMA integrity_check";
    assert_eq!(shell(check).unwrap(), "6\nb\nok");
}

#[cfg(target_os = "linux")]
#[test]
fn a_read_only_file_can_be_read_and_says_why_it_cannot_be_changed_or_run() {
    use std::os::unix::fs::PermissionsExt;
    let db = db!();
    World::new(db).add("t", "once");
    std::fs::set_permissions(db.folder(), PermissionsExt::from_mode(0o777)).unwrap();
    std::fs::set_permissions(&db.location, PermissionsExt::from_mode(0o444)).unwrap();
    let as_a_user = || {
        if rustix::process::geteuid().is_root() {
            rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65_534)).unwrap();
        }
        let world = World::new(db);
        assert_eq!(world.next("t"), Some(0));
        assert_fails(world.pause_trigger("t"), "read-only");
        assert_fails(world.start(), "read-only");
    };
    std::thread::scope(|scope| scope.spawn(as_a_user).join().unwrap());
}

#[test]
#[ignore = "needs a folder on a file system of a few megabytes, named by QUARTZITE_SMALL_DISK"]
fn a_full_disk_loses_no_result_and_firing_goes_on_when_there_is_room() {
    let _alone = crate::support::SMALL_DISK.lock();
    let folder = tempfile::tempdir_in(std::env::var("QUARTZITE_SMALL_DISK").unwrap()).unwrap();
    let db = &db!().moved_to(folder.path().join("jobs.db").display().to_string());
    let world = World::with(db, |builder| {
        builder.handler("wordy", |run| {
            run.set_output("x".repeat(60_000));
            Ok(run.sleep(secs(5))?)
        })
    });
    world.add_for(Job::new("wordy").shards(8), "wordy", "once");
    world.add("tick", "every 10s");
    world.run(0);
    let mut ballast = tempfile::tempfile_in(folder.path()).unwrap();
    let full = std::io::copy(&mut std::io::Read::take(std::io::repeat(1), 64 << 20), &mut ballast)
        .unwrap_err();
    assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);

    world.clock.jump(secs(10));
    eventually("it says so", || {
        world.health().unwrap().last_error.is_some_and(|error| error.message.contains("full"))
    });
    assert_fails(
        world.store_job(
            Job::new("big").data(&"x".repeat(900_000)).unwrap(),
            quartzite::IfExists::Fail,
        ),
        "full",
    );
    drop(ballast);
    world.run(0);
    assert_eq!(
        (db.outcomes("wordy"), world.starts("tick")),
        (vec!["SUCCEEDED".into(); 8], vec![0, 10])
    );
    assert_eq!(db.value("PRAGMA integrity_check"), "ok");
}
