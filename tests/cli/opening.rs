//! How the commands open a store: which may change it, and what they make of its path and its format.

use std::process::Stdio;

use crate::support::{BINARY, Daemon, Folder, text, wait_for};

const READING: [&str; 8] = [
    "list",
    "list --jobs",
    "show count",
    "history",
    "status",
    "--json queue",
    "calendar",
    "calendar show off",
];

#[test]
fn commands_that_only_read_say_what_to_run_and_never_change_the_file() {
    let folder = Folder::new();
    let bytes = |name| std::fs::read(folder.path(name)).unwrap();
    let format_1 = include_bytes!("../data/format-1.sqlite");
    std::fs::write(folder.path("quartzite.db"), format_1).unwrap();
    for line in READING.into_iter().chain(["copy quartzite.db other.db"]) {
        folder.refuses(line, "run `quartzite init`");
    }
    assert!(bytes("quartzite.db") == format_1 && folder.files() == ["quartzite.db"]);

    folder.ok("init");
    folder.sql(&format!("VACUUM INTO '{}'", folder.path("backup.db").display()));
    let backup = bytes("backup.db");
    for line in READING {
        let output = folder.output(&format!("--db backup.db {line}"));
        assert!(!output.stdout.is_empty(), "{line}: {output:?}");
    }
    assert!(bytes("backup.db") == backup && folder.files().len() == 2);
}

#[test]
fn a_url_names_the_file_in_it() {
    let folder = Folder::new();
    assert_eq!(folder.json("--db sqlite:jobs.db init")["created"], true);
    assert_eq!(folder.json("--db file:jobs.db?mode=rwc init")["created"], false);
    folder.refuses("--db sqlite::memory: init", "in memory");
    assert_eq!(folder.files(), ["jobs.db"]);
}

#[test]
fn a_command_that_ends_at_once_leaves_no_log_beside_the_file() {
    let folder = Folder::new();
    for _ in 0..30 {
        folder.ok("init");
        assert_eq!(folder.files(), ["quartzite.db"]);
    }
}

#[test]
fn run_stops_its_programs_and_fails_when_the_format_changes() {
    let folder = Folder::new();
    folder.add_script("slow", "trap 'echo > stopped; exit 1' TERM; echo > began; sleep 600 & wait");
    let mut run = folder.command("run");
    let errors = std::fs::File::create(folder.path("errors")).unwrap();
    let mut daemon = Daemon(run.stdout(Stdio::null()).stderr(errors).spawn().unwrap());
    folder.read("began");
    folder.sql("UPDATE quartzite_meta SET value = '3' WHERE name = 'format'");
    assert_eq!(wait_for("run to exit", || daemon.0.try_wait().unwrap()).code(), Some(1));
    folder.read("stopped");
    let errors = folder.read("errors");
    assert!(errors.lines().last().unwrap().contains("now has format 3"), "{errors}");
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs unshare, and the right to make a mount namespace"]
fn a_file_that_is_mounted_alone_is_refused_and_its_folder_is_not() {
    let folder = Folder::new();
    for name in ["host", "my data"] {
        std::fs::create_dir(folder.path(name)).unwrap();
    }
    std::fs::write(folder.path("my data/jobs.db"), "").unwrap();
    folder.ok("--db host/jobs.db add t --schedule @daily -- true");
    // The mount lasts only as long as its namespace does.
    let with_mount = |from: &str, to: &str, command: &str| {
        let script =
            format!("mount --bind '{from}' '{to}' && exec \"$0\" --db 'my data/jobs.db' {command}");
        folder.program("unshare").args(["-rm", "sh", "-c", &script, BINARY]).output().unwrap()
    };
    for command in ["pause t", "list"] {
        let output = with_mount("host/jobs.db", "my data/jobs.db", command);
        assert!(text(&output.stderr).contains("mount the folder"), "{output:?}");
    }
    assert!(with_mount("host", "my data", "pause t").status.success());
    assert!(folder.ok("--db host/jobs.db list").contains("PAUSED"));
}
