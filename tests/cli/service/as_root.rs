//! `run` as another user and as process 1, which only root can set up.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use quartzite::Outcome;
use rustix::process::{Pid, Signal, kill_process};

use super::{await_pending_for, await_runs};
use crate::support::{BINARY, Daemon, Folder, wait_for};

const NOBODY: u32 = 65_534;

/// The command as an ordinary user, from a copy of the binary that this user can reach.
fn as_user(folder: &Folder, user: u32, arguments: &[&str]) -> Command {
    if !folder.path("binary").exists() {
        assert!(folder.program("cp").args([BINARY, "binary"]).status().unwrap().success());
    }
    for name in folder.files().iter().filter(|name| !name.contains("-run-")) {
        chown(folder.path(name), Some(user), Some(user)).ok();
    }
    chown(folder.path("."), Some(user), Some(user)).unwrap();
    let mut command = folder.program(arguments[0]);
    command.args(&arguments[1..]).uid(user).gid(user).stdout(Stdio::null());
    command
}

#[test]
#[ignore = "needs root, to run as another user"]
fn programs_that_find_no_processes_or_threads_wait_and_run_once() {
    // The limit counts all of a user's processes, so this user must have no others.
    let user = 2_000_000 + std::process::id();
    let folder = Folder::new();
    folder.ok("add a --at now --shards 12 -- sh -c 'echo >> begun; exec sleep 1'");
    let line = ["bash", "-c", "ulimit -u 36; exec ./binary run --workers 12"];
    let _daemon = Daemon::start(&mut as_user(&folder, user, &line));
    await_pending_for(&folder, "Resource temporarily unavailable");
    assert!(await_runs(&folder, Outcome::Succeeded, 12).iter().all(|run| run.attempt == 1));
    assert_eq!(folder.read("begun").len(), 12);
}

#[test]
#[ignore = "needs root, to run as another user"]
fn a_folder_that_the_service_cannot_enter_is_named_as_the_cause() {
    let (folder, private) = (Folder::new(), Folder::new());
    fs::create_dir(private.path("inside")).unwrap();
    fs::set_permissions(private.path("."), fs::Permissions::from_mode(0o700)).unwrap();
    for (job, name) in [("a", "."), ("b", "inside")] {
        folder.ok(&format!("add {job} --at now --cwd {} -- true", private.path(name).display()));
    }
    let _daemon = Daemon::start(&mut as_user(&folder, NOBODY, &["./binary", "run"]));
    for job in ["a", "b"] {
        let error = folder.run_of(job, Outcome::Failed).error.unwrap();
        assert!(error.starts_with("cannot enter the working folder"), "{error}");
    }
}

#[test]
#[ignore = "needs root, to run as another user"]
fn the_service_recovers_a_run_that_a_killed_scheduler_of_root_has_left() {
    // Root's lock file is shared with the store's owner, unless root is killed before that.
    for lock_owner in [NOBODY, 0] {
        let folder = Folder::new();
        folder.add_script("a", "[ $QUARTZITE_ATTEMPT = 2 ] || { echo > started; sleep 300; }");
        let mut service = as_user(&folder, NOBODY, &["./binary", "run"]);
        let mut by_root = folder.daemon("");
        folder.read("started");
        by_root.end(Signal::KILL);
        let lock = folder.files().into_iter().find(|name| name.contains("-run-")).unwrap();
        assert_eq!(folder.path(&lock).metadata().unwrap().uid(), NOBODY);
        chown(folder.path(&lock), Some(lock_owner), None).unwrap();
        let _service = Daemon::start(&mut service);
        assert_eq!(folder.run_of("a", Outcome::Succeeded).attempt, 2);
    }
}

#[test]
#[ignore = "needs root on Linux, to make a PID namespace"]
fn as_process_1_it_reaps_orphans_and_passes_on_signals_and_its_exit_status() {
    let folder = Folder::new();
    let in_namespace = |arguments: &[&str]| {
        let mut command = folder.program("unshare");
        command.args(["--pid", "--kill-child", "--mount-proc", BINARY]);
        command.args(arguments).stdout(Stdio::null());
        command
    };
    // A process stays in /proc until it has been reaped.
    folder.add_script(
        "orphans --shards 5",
        "pid=$(sh -c 'sleep 0.2 >/dev/null & echo $!'); while [ -e /proc/$pid ]; do sleep 0.1; done",
    );
    folder.add_script("fails", "exit 7");
    folder.add_script("long", "echo > started; sleep 300");
    let mut unshare = Daemon::start(&mut in_namespace(&["run"]));
    await_runs(&folder, Outcome::Succeeded, 5);
    assert_eq!(folder.run_of("fails", Outcome::Failed).error.unwrap(), "exit status 7");
    folder.read("started");

    let children = format!("/proc/{0}/task/{0}/children", unshare.0.id());
    let first = Pid::from_raw(fs::read_to_string(children).unwrap().trim().parse().unwrap());
    kill_process(first.unwrap(), Signal::HUP).unwrap();
    kill_process(first.unwrap(), Signal::TERM).unwrap();
    assert!(wait_for("process 1 to exit", || unshare.0.try_wait().unwrap()).success());
    folder.run_of("long", Outcome::Interrupted);
    let refused = in_namespace(&["run", "--db", "gone/jobs.db"]).output().unwrap();
    assert_eq!(refused.status.code(), Some(1), "{refused:?}");
}
