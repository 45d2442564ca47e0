//! `run` as a server's cron: its signals, its limits, and what its programs get.

mod as_root;

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::process::Stdio;
use std::time::Duration;

use quartzite::{Outcome, RunQuery};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{BINARY, Daemon, Folder, text, wait_for};

/// A shell line that ends when the test makes the file `go`, or deletes its folder.
const AWAIT_GO: &str = "while [ -e quartzite.db ] && ! [ -e go ]; do sleep 0.2; done";

/// Starts `run` from a shell, after a line such as `ulimit`. Its remarks go to the file `notes`.
fn daemon_after(folder: &Folder, prelude: &str, options: &str) -> Daemon {
    let mut command = folder.program("sh");
    command.args(["-c", &format!("{prelude}; exec \"$0\" run {options}"), BINARY]);
    let notes = File::create(folder.path("notes")).unwrap();
    Daemon(command.stdout(Stdio::null()).stderr(notes).spawn().unwrap())
}

#[track_caller]
fn await_note(folder: &Folder, words: &str) -> String {
    wait_for(words, || Some(folder.read("notes")).filter(|notes| notes.contains(words)))
}

#[track_caller]
fn await_runs(folder: &Folder, outcome: Outcome, count: usize) -> Vec<quartzite::RunInfo> {
    let (store, query) = (folder.store(), RunQuery::new().outcome(outcome).limit(1000));
    wait_for(&format!("{count} runs to be {outcome}"), || {
        Some(store.runs(&query).unwrap()).filter(|runs| runs.len() == count)
    })
}

#[track_caller]
fn await_pending_for(folder: &Folder, cause: &str) {
    let (store, query) = (folder.store(), RunQuery::new().outcome(Outcome::Pending));
    wait_for(cause, || {
        let failed = store.runs(&RunQuery::new().outcome(Outcome::Failed)).unwrap();
        assert_eq!(failed.first().map(|run| &run.error), None);
        let runs = store.runs(&query).unwrap();
        runs.iter().any(|run| run.error.as_ref().is_some_and(|e| e.contains(cause))).then_some(())
    });
}

#[test]
fn a_program_that_exits_0_when_it_is_stopped_has_the_interrupts_outcome() {
    let folder = Folder::new();
    let script = "trap 'exit 0' TERM; sleep 300 & echo > $QUARTZITE_TRIGGER; wait";
    folder.ok("add next --no-schedule -- true");
    folder.add_script("timed --timeout 2s --on-success next", script);
    folder.add_script("cancelled --on-success next", script);
    folder.add_script("cut --on-success next", script);
    let mut daemon = folder.daemon("");
    folder.read("cancelled");
    folder.ok("interrupt cancelled");
    assert!(folder.run_of("cancelled", Outcome::Cancelled).error.unwrap().contains("status 0"));
    folder.run_of("timed", Outcome::TimedOut);
    folder.read("cut");
    daemon.end(Signal::TERM);
    folder.run_of("cut", Outcome::Interrupted);
    assert_eq!(folder.store().runs(&RunQuery::new().job("next")).unwrap(), []);
}

#[test]
fn the_signals_that_ask_a_daemon_to_reload_leave_it_and_its_programs_running() {
    let folder = Folder::new();
    folder.add_script("a", &format!("echo > started; {AWAIT_GO}"));
    let mut daemon = folder.daemon("");
    folder.read("started");
    for signal in [Signal::HUP, Signal::USR1, Signal::USR2] {
        kill_process(Pid::from_child(&daemon.0), signal).unwrap();
    }
    fs::write(folder.path("go"), "").unwrap();
    assert_eq!(folder.run_of("a", Outcome::Succeeded).attempt, 1);
    assert!(daemon.end(Signal::TERM).success());
}

#[test]
fn thirty_programs_run_at_once_by_default() {
    let folder = Folder::new();
    folder.ok("add a --at now --shards 30 -- sleep 300");
    let _daemon = folder.daemon("");
    await_runs(&folder, Outcome::Running, 30);
}

#[test]
fn a_process_left_in_the_background_can_print_after_the_daemon_has_stopped() {
    let folder = Folder::new();
    let script = format!("({AWAIT_GO}; head -c 200000 /dev/zero && echo > printed) &");
    folder.add_script("a", &script);
    let mut daemon = folder.daemon("");
    folder.run_of("a", Outcome::Succeeded);
    assert!(daemon.end(Signal::TERM).success());
    fs::write(folder.path("go"), "").unwrap();
    folder.read("printed");
}

#[cfg(target_os = "linux")]
#[test]
fn a_process_left_in_the_background_costs_the_daemon_no_thread_or_descriptor() {
    let folder = Folder::new();
    // It keeps its input too, which has more to read than a pipe holds.
    folder.ok(&format!("add b --no-schedule -- sh -c 'exec 3<&0; ({AWAIT_GO}) <&3 &'"));
    folder.add_script("a --on-success b", "yes | head -c 65536");
    let daemon = folder.daemon("");
    folder.run_of("b", Outcome::Succeeded);
    let entries = |pid, name| fs::read_dir(format!("/proc/{pid}/{name}")).unwrap().flatten();
    let files = |pid| entries(pid, "fd").flat_map(|fd| fs::read_link(fd.path()));
    let inherited: Vec<_> = files(std::process::id()).collect();
    wait_for("the threads and pipes to be gone", || {
        let has_thread = entries(daemon.0.id(), "task")
            .flat_map(|task| fs::read_to_string(task.path().join("comm")))
            .any(|name| name.contains("quartzite-child"));
        let has_pipe = files(daemon.0.id())
            .any(|file| file.to_string_lossy().starts_with("pipe:") && !inherited.contains(&file));
        (!has_pipe && !has_thread).then_some(())
    });
}

#[test]
fn a_folder_is_stored_by_the_name_that_the_shell_has_for_it() {
    let folder = Folder::new();
    for release in ["one", "two"] {
        fs::create_dir_all(folder.path(release).join("sub")).unwrap();
    }
    symlink("one", folder.path("current")).unwrap();
    let line = r#"cd current; export QUARTZITE_DB=../quartzite.db
        "$0" add a --at now -- sh -c 'pwd -P; pwd'
        "$0" add b --at now --cwd sub -- pwd -P
        PWD=/ "$0" add stale --at now -- pwd -P"#;
    assert!(folder.program("sh").args(["-ec", line, BINARY]).output().unwrap().status.success());
    fs::remove_file(folder.path("current")).unwrap();
    symlink("two", folder.path("current")).unwrap();
    let _daemon = folder.daemon("");
    for (job, folders) in [("a", &["two", "current"][..]), ("b", &["two/sub"]), ("stale", &["one"])]
    {
        let lines = folders.iter().map(|name| format!("{}\n", folder.path(name).display()));
        assert_eq!(folder.run_of(job, Outcome::Succeeded).output, Some(lines.collect()));
    }
}

#[test]
fn the_data_of_a_trigger_or_a_firing_reaches_the_program_and_adds_to_its_variables() {
    let folder = Folder::new();
    let options = r#"--env A=job --env B=job --data '{"id": 1, "kept": true}'"#;
    let of_trigger = r#"--trigger-data '{"id": 2, "env": {"B": "trigger"}}'"#;
    folder.add_script(&format!("a {options} {of_trigger}"), r#"echo "$A $B $QUARTZITE_DATA""#);
    let _daemon = folder.daemon("");
    let output = folder.run_of("a", Outcome::Succeeded).output.unwrap();
    assert_eq!(output, "job trigger {\"id\":2,\"kept\":true}\n");
    let said = folder.ok(r#"fire --job a --wait --data '{"id": 3, "env": {"A": "hand"}}'"#);
    assert!(said.contains(r#"hand job {"id":3,"kept":true}"#), "{said}");
    let large = serde_json::json!({ "text": "x".repeat(200_000) });
    folder.store().fire_job_with("a", &large).unwrap();
    assert!(folder.run_of("a", Outcome::Failed).error.unwrap().contains("at most 122880"));
}

#[test]
fn a_program_is_looked_for_in_its_own_path_and_needs_no_first_line() {
    // The second limit has programs started through the launcher.
    for prelude in ["true", "ulimit -Sn 200"] {
        let folder = Folder::new();
        let line = r#"mkdir -p app/bin; echo 'echo "[$1]"' > app/bin/tool; chmod +x app/bin/tool"#;
        assert!(folder.program("sh").args(["-c", line]).status().unwrap().success());
        for line in [
            "add a --at now --cwd app --env PATH=bin -- tool '$x y'",
            r#"add b --at now --cwd app --trigger-data '{"env": {"PATH": "bin"}}' -- tool '$x y'"#,
            "add c --at now -- app/bin/tool '$x y'",
        ] {
            assert!(!text(&folder.output(line).stderr).contains("Warning"), "{line}");
        }
        folder.ok("add lost --at now -- 'curl -u admin:hunter2'");
        let _daemon = daemon_after(&folder, prelude, "");
        for job in ["a", "b", "c"] {
            assert_eq!(folder.run_of(job, Outcome::Succeeded).output.unwrap(), "[$x y]\n");
        }
        let error = folder.run_of("lost", Outcome::Failed).error.unwrap();
        assert!(error.contains("cannot run curl") && error.contains("No such file"), "{error}");
        assert!(!error.contains("hunter2"));
        let warning = text(&folder.output("edit a --env PATH=elsewhere").stderr);
        assert!(warning.contains("cannot find the program `tool`"), "{warning}");
    }
}

#[test]
fn times_and_lengths_may_be_typed_as_in_prose() {
    let folder = Folder::new();
    let times = folder.ok("next @daily --count 1 --after '“2027–03–01 09:00”'");
    assert!(times.contains("2027-03-02T00:00"), "{times}");
    folder.add_script("a --timeout “90s”", "true");
    let _daemon = folder.daemon("");
    folder.run_of("a", Outcome::Succeeded);
    for since in ["yesterday", "–2h", "‘2h’"] {
        assert!(folder.ok(&format!("history --since {since}")).contains("SUCCEEDED"), "{since}");
    }
    assert!(!folder.ok("history --since tomorrow").contains("SUCCEEDED"));
    folder.refuses("history --since “2h ago”", "straight quotes");
    folder.refuses("history a –since 2h", "two plain hyphens");
}

#[test]
fn programs_that_find_no_descriptors_wait_and_use_no_retry() {
    let folder = Folder::new();
    folder.add_script("a --shards 30", AWAIT_GO);
    let _daemon = daemon_after(&folder, "ulimit -n 64", "--workers 30");
    await_pending_for(&folder, "Too many open files");
    await_note(&folder, "programs are waiting");
    fs::write(folder.path("go"), "").unwrap();
    assert!(await_runs(&folder, Outcome::Succeeded, 30).iter().all(|run| run.attempt == 1));
}

#[test]
fn the_soft_limit_on_open_files_is_raised_for_the_daemon_and_not_for_its_programs() {
    let folder = Folder::new();
    folder.add_script("a --shards 30", &format!("ulimit -Sn >> limits; {AWAIT_GO}"));
    folder.ok("add b --at now --env dotted.name=kept -- printenv dotted.name");
    let _daemon = daemon_after(&folder, "ulimit -Sn 64", "--workers 40");
    wait_for("thirty programs at once", || {
        (folder.read("limits") == "64\n".repeat(30)).then_some(())
    });
    assert_eq!(folder.run_of("b", Outcome::Succeeded).output.unwrap(), "kept\n");
}

#[test]
fn idle_connections_hold_up_neither_programs_nor_requests_and_are_closed() {
    let folder = Folder::new();
    folder.ok("add a --no-schedule -- true");
    let _daemon = daemon_after(&folder, "ulimit -n 180", "--admin 127.0.0.1:0");
    let notes = await_note(&folder, "Running");
    let address = notes.split_once("http://").unwrap().1.split_once('/').unwrap().0;
    let connect = || {
        let client = TcpStream::connect(address).unwrap();
        client.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        client
    };
    let mut idle: Vec<TcpStream> = (0..200).map(|_| connect()).collect();
    idle[199].write_all(b"GET /healthz HTTP/1.1\r\nX-Never-Ends: ").unwrap();
    folder.ok("fire a --wait");
    // This one is idle once it has its answer.
    let (mut asking, mut answer) = (connect(), String::new());
    asking.write_all(b"GET /healthz HTTP/1.1\r\nHost: here\r\n\r\n").unwrap();
    asking.read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
    for mut client in idle {
        client.read_to_end(&mut Vec::new()).unwrap();
    }
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn run_waits_for_a_postgres_server_that_is_not_up_yet_but_not_for_a_wrong_password() {
    let (folder, server) = (Folder::new(), crate::server::Server::new());
    let url = server.new_database();
    folder.ok(&format!("--db {url} add a --at now -- touch ran"));
    folder.refuses(&format!("--db {url} backup copy.db"), "pg_dump");
    let wrong = url.replace(crate::server::PASSWORD, "wrong");
    folder.refuses(&format!("--db {wrong} run"), "password");
    server.control("stop -m fast");
    folder.refuses(&format!("--db {url} list"), "cannot open");
    let _daemon = daemon_after(&folder, "true", &format!("--db {url}"));
    assert!(!await_note(&folder, "waiting for").contains(crate::server::PASSWORD));
    server.control("start");
    wait_for("the job to run", || folder.path("ran").exists().then_some(()));
}
