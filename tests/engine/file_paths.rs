//! The ways in which a SQLite file can be named and reached, and reading one without changing it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use quartzite::{JobStore, Result};

use crate::support::{Db, World, assert_fails};

fn read(location: impl AsRef<Path>) -> Result<JobStore> {
    JobStore::options().read_only().open(location)
}

/// The name and bytes of each file in a folder. No connection may be open on any of them.
fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let read = |entry: fs::DirEntry| {
        (entry.file_name().into_string().unwrap(), fs::read(entry.path()).unwrap())
    };
    folder.read_dir().unwrap().map(|entry| read(entry.unwrap())).collect()
}

#[test]
fn a_url_opens_the_file_that_sqlx_or_sqlite_would() {
    let db = Db::sqlite("");
    let folder = db.folder().display().to_string();
    assert_fails(JobStore::open(format!("sqlite:{folder}/my%20jobs.db?mode=rw")), "my jobs.db");
    assert!(
        JobStore::open(format!("file:{folder}/my%20jobs.db?mode=rwc")).unwrap().has_created_file()
    );
    let plain = JobStore::open(db.folder().join("my jobs.db")).unwrap().location();
    for url in [
        format!("sqlite:{folder}/my jobs.db"),
        format!(" SQLite://{folder}/my%20jobs.db?mode=rwc&cache=shared "),
        format!("file://{folder}/my%20jobs.db#top"),
        format!("file://localhost{folder}/my%20jobs.db?_busy_timeout=5000"),
    ] {
        let store = JobStore::open(&url).unwrap();
        assert_eq!((store.location(), store.has_created_file()), (plain.clone(), false), "{url}");
    }
    for url in ["sqlite::memory:", "sqlite://:memory:", "file::memory:", "file:any?mode=memory"] {
        assert_eq!(JobStore::open(url).unwrap().location(), ":memory:");
    }
    let reader = JobStore::open(format!("file:{folder}/my jobs.db?mode=ro")).unwrap();
    assert_fails(reader.pause(quartzite::Scope::All), "read-only");
    drop(reader);
    for (url, reason) in [
        ("sqlite:".to_owned(), "names no file"),
        ("file://server/jobs.db".into(), "names a host"),
        (format!("sqlite:{folder}/x.db?mode=write"), "mode must be"),
        (format!("file:{folder}/x.db?nolock=1"), "`nolock` is not supported"),
    ] {
        assert_fails(JobStore::open(url), reason);
    }
    assert_eq!(contents(&db.folder()).into_keys().collect::<Vec<_>>(), ["my jobs.db"]);
}

#[test]
fn reading_changes_no_backup_and_leaves_nothing_beside_it() {
    let (db, backups) = (&Db::sqlite(""), tempfile::tempdir().unwrap());
    let path = |name: &str| backups.path().join(name);
    World::new(db).add("t", "@daily");
    fs::copy(&db.location, path("copied.db")).unwrap();
    db.sql(&format!("VACUUM INTO '{}'", path("vacuumed.db").display()));
    let before = contents(backups.path());
    for name in before.keys() {
        assert!(read(path(name)).unwrap().trigger("t").unwrap().is_some());
    }
    assert!(contents(backups.path()) == before);

    // A snapshot of the disk has the last commits in a log, which must be read and not folded in.
    let live = World::new(db);
    live.add("later", "@daily");
    for ending in ["", "-wal"] {
        fs::copy(format!("{}{ending}", db.location), path(&format!("snapshot.db{ending}")))
            .unwrap();
    }
    let snapshot = || ["snapshot.db", "snapshot.db-wal"].map(|name| fs::read(path(name)).unwrap());
    let before = snapshot();
    assert!(read(path("snapshot.db")).unwrap().trigger("later").unwrap().is_some());
    assert!(snapshot() == before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_file_can_be_read_where_it_or_its_folder_is_read_only() {
    use std::os::unix::fs::PermissionsExt;
    let db = &Db::sqlite("");
    World::new(db).add("t", "@daily");
    let before = contents(&db.folder());
    let set_mode =
        |path: &Path, mode| fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    for (folder, file) in [(0o555, 0o444), (0o555, 0o666), (0o777, 0o444)] {
        set_mode(&db.folder(), folder);
        set_mode(db.location.as_ref(), file);
        let as_a_user = || {
            if rustix::process::geteuid().is_root() {
                rustix::thread::set_thread_uid(rustix::process::Uid::from_raw(65_534)).unwrap();
            }
            assert!(read(&db.location).unwrap().trigger("t").unwrap().is_some());
        };
        std::thread::scope(|scope| scope.spawn(as_a_user).join().unwrap());
        assert!(contents(&db.folder()) == before, "{folder:o} {file:o}");
    }
    // It is read without locks, so the reader must not go on once someone else writes it.
    let reader = read(&db.location).unwrap();
    set_mode(db.location.as_ref(), 0o600);
    let _writer = db.open();
    assert_fails(reader.trigger("t"), "has come into use");
}

#[cfg(unix)]
#[test]
fn a_hard_link_is_refused_and_a_symbolic_link_is_not() {
    let db = &Db::sqlite("");
    let path = |name: &str| db.folder().join(name);
    let world = World::new(db);
    std::os::unix::fs::symlink(&db.location, path("soft.db")).unwrap();
    assert_eq!(JobStore::open(path("soft.db")).unwrap().location(), world.location());
    db.sql(&format!("VACUUM INTO '{}'", path("backup.db").display()));
    drop(world);

    fs::hard_link(&db.location, path("hard.db")).unwrap();
    assert_fails(JobStore::open(path("hard.db")), "hard link");
    assert_fails(read(path("hard.db")), "hard link");
    // Backup tools link the files that have not changed, and a backup has no log.
    fs::hard_link(path("backup.db"), path("linked-backup.db")).unwrap();
    read(path("linked-backup.db")).unwrap();
}
