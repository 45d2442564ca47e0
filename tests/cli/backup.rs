//! `backup`

use std::fs;
use std::os::unix::fs::{MetadataExt, symlink};

use quartzite::Outcome;

use crate::support::{BINARY, Folder, text};

#[test]
fn a_live_store_can_be_backed_up_twice_to_one_file_and_the_backup_runs() {
    let folder = Folder::new();
    folder.add_script("first", "true");
    let _daemon = folder.daemon("");
    folder.run_of("first", Outcome::Succeeded);
    folder.ok("backup \"it's.db\"");
    folder.ok("add second --at +1h -- echo restored");
    folder.ok("backup \"it's.db\"");
    assert_eq!(folder.path("it's.db").metadata().unwrap().mode() & 0o777, 0o600);

    let elsewhere = Folder::new();
    fs::copy(folder.path("it's.db"), elsewhere.path("quartzite.db")).unwrap();
    let _restored = elsewhere.daemon("");
    assert!(elsewhere.ok("history first").contains("SUCCEEDED"));
    assert!(elsewhere.ok("fire second --wait").contains("restored"));
}

#[test]
fn a_backup_that_fails_or_is_killed_part_way_leaves_the_earlier_one_whole() {
    let folder = Folder::new();
    folder.add_script("a", "true");
    folder.ok("backup copy.db");
    let earlier = fs::read(folder.path("copy.db")).unwrap();
    let partial_files = || folder.files().iter().filter(|name| name.contains("partial")).count();
    // A write past the limit on a file's size kills the process, or fails if it ignores SIGXFSZ.
    for (prelude, status) in [("", None), ("trap '' XFSZ;", Some(1))] {
        let line = format!("{prelude} ulimit -c 0; ulimit -f 100; exec \"$0\" backup copy.db");
        let output = folder.program("sh").args(["-c", &line, BINARY]).output().unwrap();
        assert_eq!(output.status.code(), status, "{}", text(&output.stderr));
        assert_eq!(fs::read(folder.path("copy.db")).unwrap(), earlier);
        assert_eq!(partial_files() > 0, status.is_none());
    }
}

#[test]
fn a_backup_replaces_nothing_but_an_earlier_backup() {
    let folder = Folder::new();
    folder.refuses("backup copy.db", "quartzite.db");
    folder.add_script("a", "true");
    symlink("quartzite.db", folder.path("link.db")).unwrap();
    fs::write(folder.path("notes"), "keep this\n").unwrap();
    let _in_use = quartzite::JobStore::open(folder.path("other.db")).unwrap();
    for (file, cause) in [
        ("quartzite.db", "the store itself"),
        ("link.db", "the store itself"),
        ("quartzite.db-wal", "the store itself"),
        ("other.db", "in use"),
        ("notes", "not an earlier backup"),
        (".", "a folder"),
        ("gone/", "No such file"),
        ("gone/copy.db", "No such file"),
    ] {
        folder.refuses(&format!("backup {file}"), cause);
    }
    assert_eq!(folder.read("notes"), "keep this\n");
}

#[test]
fn a_store_of_an_older_format_is_backed_up_as_it_is() {
    let folder = Folder::new();
    let format_1 = include_bytes!("../data/format-1.sqlite");
    fs::write(folder.path("quartzite.db"), format_1).unwrap();
    folder.ok("--db sqlite:quartzite.db backup copy.db");
    assert!(fs::read(folder.path("quartzite.db")).unwrap() == format_1);
    assert_eq!(folder.files().len(), 2, "{:?}", folder.files());
    folder.refuses("--db copy.db list", "format 1");
    for file in ["quartzite.db", "copy.db"] {
        assert!(folder.ok(&format!("--db {file} init")).starts_with("Migrated "));
        assert!(folder.ok(&format!("--db {file} init")).contains("up to date"));
    }
    assert_eq!(folder.json("--db copy.db history --all"), folder.json("history --all"));

    // By a second name, the commits that are still in the log would be missed.
    fs::hard_link(folder.path("quartzite.db"), folder.path("second.db")).unwrap();
    folder.refuses("--db second.db backup copy.db", "hard link");
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn a_backup_of_an_older_format_on_postgres_points_to_pg_dump_and_not_to_a_migration() {
    use quartzite::postgres::{Client, NoTls};

    let (folder, url) = (Folder::new(), crate::server::SHARED.new_database());
    let format_1 = include_str!("../data/format-1.postgres.sql");
    Client::connect(&url, NoTls).unwrap().batch_execute(format_1).unwrap();
    folder.refuses(&format!("--db {url} backup copy.db"), "pg_dump");
    assert_eq!(folder.json(&format!("--db {url} init"))["migrated"], true);
    folder.ok(&format!("--db {url} add a --group fresh --schedule @yearly --handler noop"));
    folder.ok(&format!("--db {url} pause fresh.a"));
    assert!(folder.ok(&format!("--db {url} changes --group fresh")).contains("trigger fresh.a"));
}
