//! The `command` handler: what a program gets, and how its processes end.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;
use std::thread::JoinHandle;

use quartzite::Outcome;
use rustix::process::Signal;

use crate::support::{Daemon, Folder, wait_for};

/// Makes the named pipe `alive`. The thread ends when every process that has opened it is gone.
fn lifeline(folder: &Folder) -> JoinHandle<()> {
    assert!(folder.program("mkfifo").arg("alive").status().unwrap().success());
    let path = folder.path("alive");
    std::thread::spawn(move || _ = File::open(path).unwrap().read_to_end(&mut Vec::new()))
}

#[track_caller]
fn await_death(lifeline: &JoinHandle<()>) {
    wait_for("every process to end", || lifeline.is_finished().then_some(()));
}

/// A shell with a child and a grandchild, which all hold the lifeline.
const FAMILY: &str = "exec 3> alive; sleep 300 & (sleep 300 & wait) & echo > started; wait";

#[test]
fn a_program_gets_its_arguments_as_text_and_an_empty_standard_input() {
    let folder = Folder::new();
    folder.ok("add a --at now -- printf '[%s]' '$HOME; touch x' '*' ''");
    folder.ok("add b --at now -- cat");
    let _daemon = Daemon::start(folder.command("run").stdin(Stdio::piped()).stdout(Stdio::null()));
    assert_eq!(folder.run_of("a", Outcome::Succeeded).output.unwrap(), "[$HOME; touch x][*][]");
    assert_eq!(folder.run_of("b", Outcome::Succeeded).output, None);
}

#[test]
fn a_program_gets_its_variables_and_none_of_quartzites_secrets() {
    for (db, inherited) in [("postgres://me:hunter2@db.invalid/x", false), ("other.db", true)] {
        let folder = Folder::new();
        folder.ok("add a --at 2020-01-01T00:00:00Z --shard-parameters 0=east --env OWN=1 -- env");
        let mut run = folder.command("--db quartzite.db run");
        run.envs([("QUARTZITE_DB", db), ("QUARTZITE_ADMIN_ANY", "hunter2"), ("KEPT", "1")]);
        let _daemon = Daemon::start(run.stdout(Stdio::null()));
        let run = folder.run_of("a", Outcome::Succeeded);
        let output = run.output.unwrap();
        for variable in [
            "OWN=1",
            "KEPT=1",
            "QUARTZITE_TRIGGER=a",
            "QUARTZITE_ATTEMPT=1",
            "QUARTZITE_SHARD=0",
            "QUARTZITE_SHARDS=1",
            "QUARTZITE_SHARD_PARAMETER=east",
            &format!("QUARTZITE_FIRING_ID={}", run.firing_id),
            &format!("QUARTZITE_SCHEDULED_TIME={}", run.scheduled_time.timestamp_millis()),
        ] {
            assert!(output.lines().any(|line| line == variable), "{variable}");
        }
        assert!(!output.contains("hunter2"));
        assert_eq!(output.contains("QUARTZITE_DB="), inherited);
    }
}

#[test]
fn a_failure_says_how_the_program_ended_or_why_it_never_began() {
    let folder = Folder::new();
    folder.add_script("loud", "yes | head -c 20000000; echo end >&2; exit 3");
    folder.add_script("shot", "kill -9 $$");
    folder.ok("add missing --at now -- no-such-program");
    folder.sql(
        r#"INSERT INTO quartzite_jobs (job_name, handler, job_data) VALUES
             ('empty', 'command', '{"argv": []}'), ('text', 'command', '{"argv": "ls"}'),
             ('moved', 'command', '{"argv": ["ls"], "cwd": "gone"}');
           INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES
             ('empty', 'empty', 'once'), ('text', 'text', 'once'), ('moved', 'moved', 'once')"#,
    );
    let _daemon = folder.daemon("");
    for (job, cause) in [
        ("loud", "exit status 3"),
        ("shot", "SIGKILL"),
        ("missing", "cannot run no-such-program"),
        ("empty", "argv is empty"),
        ("text", "argv"),
        ("moved", "folder gone does not exist"),
    ] {
        let error = folder.run_of(job, Outcome::Failed).error.unwrap();
        assert!(error.contains(cause), "{job}: {error}");
    }
    let output = folder.run_of("loud", Outcome::Failed).output.unwrap();
    assert!(output.len() == 64 << 10 && output.ends_with("y\nend\n"));
}

#[test]
fn a_chained_program_reads_a_cause_that_is_larger_than_a_pipe_or_ignores_it() {
    let folder = Folder::new();
    folder.ok("add reader --no-schedule -- sh -c 'cat > cause'");
    folder.ok("add deaf --no-schedule -- true");
    folder.add_script("a --on-success reader,deaf", "yes | head -c 65536");
    let _daemon = folder.daemon("");
    let cause: quartzite::Cause = serde_json::from_str(&folder.read("cause")).unwrap();
    assert_eq!(cause.output.unwrap().len(), 65536);
    folder.run_of("deaf", Outcome::Succeeded);
}

#[test]
fn an_interrupt_ends_a_shell_and_its_children_even_if_they_ignore_sigterm() {
    for (prelude, signal) in [("", "SIGTERM"), ("trap '' TERM;", "SIGKILL")] {
        let folder = Folder::new();
        let lifeline = lifeline(&folder);
        folder.add_script("a", &format!("{prelude} {FAMILY}"));
        let _daemon = folder.daemon("--kill-after 200ms");
        folder.read("started");
        assert_eq!(folder.json("interrupt a")["interrupted"], 1);
        assert!(folder.run_of("a", Outcome::Cancelled).error.unwrap().contains(signal));
        await_death(&lifeline);
    }
}

#[test]
fn a_child_may_clean_up_after_its_shell_has_died() {
    let folder = Folder::new();
    let child =
        "trap 'sleep 1; echo cleaned; exit' TERM; echo > started; while :; do sleep 1; done";
    folder.add_script("a", &format!("({child}) & wait"));
    let _daemon = folder.daemon("--kill-after 50s");
    folder.read("started");
    folder.ok("interrupt a");
    assert!(folder.run_of("a", Outcome::Cancelled).output.unwrap().contains("cleaned"));
}

#[test]
fn a_timeout_stops_a_program() {
    let folder = Folder::new();
    folder.ok("add a --at now --timeout 100ms -- sleep 300");
    let _daemon = folder.daemon("");
    folder.run_of("a", Outcome::TimedOut);
}

#[test]
fn a_grandchild_that_keeps_the_output_open_does_not_hang_the_run() {
    let folder = Folder::new();
    // It goes on until the test's folder is deleted.
    folder.add_script("a", "(while [ -e quartzite.db ]; do sleep 1; done) & echo done");
    let _daemon = folder.daemon("");
    assert_eq!(folder.run_of("a", Outcome::Succeeded).output.unwrap(), "done\n");
}

#[test]
fn killing_the_daemon_ends_the_whole_group() {
    let folder = Folder::new();
    let lifeline = lifeline(&folder);
    folder.add_script("a", &format!("trap '' TERM; {FAMILY}"));
    let mut daemon = folder.daemon("");
    folder.read("started");
    daemon.end(Signal::KILL);
    await_death(&lifeline);
}

#[cfg(target_os = "linux")]
#[test]
fn a_program_that_moves_to_a_group_of_its_own_is_still_stopped() {
    for signal in [Signal::TERM, Signal::KILL] {
        let folder = Folder::new();
        let lifeline = lifeline(&folder);
        folder.ok(&format!("add a --at now -- timeout 300 sh -c '{FAMILY}'"));
        let mut daemon = folder.daemon("");
        folder.read("started");
        daemon.end(signal);
        await_death(&lifeline);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_recovered_run_waits_until_its_orphan_is_dead() {
    let folder = Folder::new();
    // Both attempts want one lock. The first tells its group, which is the watchdog's id.
    folder.add_script(
        "a",
        "exec 3> lock; flock -n 3 || exit 9; [ $QUARTZITE_ATTEMPT = 2 ] && exit
         cut -d ' ' -f 5 /proc/$$/stat > group; sleep 300",
    );
    let mut first = folder.daemon("");
    // A second writer on its pipe makes the watchdog as slow as the test likes.
    let pipe = format!("/proc/{}/fd/0", folder.read("group").trim());
    let delay = File::options().write(true).open(pipe).unwrap();
    first.end(Signal::KILL);

    let _second = folder.daemon("");
    folder.run_of("a", Outcome::Lost);
    // Two whole runs give the recovery ample time to go wrong.
    folder.ok("add b --no-schedule -- sleep 0.1");
    folder.ok("fire b --wait");
    folder.ok("fire b --wait");
    assert_eq!(folder.json("history a")[0]["outcome"], "RUNNING");
    drop(delay);
    assert_eq!(folder.run_of("a", Outcome::Succeeded).attempt, 2);
    assert!(!folder.files().iter().any(|name| name.contains("-run-")));
}

#[test]
fn the_values_of_variables_stay_out_of_errors_and_show() {
    let folder = Folder::new();
    folder.ok(r#"add good --schedule @yearly --trigger-data '{"env":{"K":"hunter2"}}' -- true"#);
    assert!(!folder.ok("show good").contains("hunter2"));
    folder.add_script("bad", "true");
    folder.sql(r#"UPDATE quartzite_jobs SET job_data = '{"argv":["true"],"env":"K=hunter2"}' WHERE job_name = 'bad'"#);
    let _daemon = folder.daemon("");
    assert_eq!(
        folder.run_of("bad", Outcome::Failed).error.unwrap(),
        "job data: env: expected a map"
    );
}
