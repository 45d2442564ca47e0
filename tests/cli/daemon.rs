//! `run`, and the commands that steer it.

use std::io::Read;
use std::process::Stdio;

use quartzite::{IfExists, Job, Outcome, Scheduler, Trigger, TriggerState};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{Daemon, Folder, text, wait_for};

/// Their lines are more than a pipe holds.
const MANY: usize = 3000;

fn drain_many(stdout: impl Into<Stdio>) -> (Folder, Daemon) {
    let folder = Folder::new();
    let store = folder.store();
    let trigger = |n| Trigger::new(format!("t{n}"), "once").unwrap().job("noop");
    store.store_job(Job::new("noop"), IfExists::Fail).unwrap();
    store.store_triggers((0..MANY).map(trigger), IfExists::Fail).unwrap();
    let daemon = Daemon::start(folder.command("run").stdout(stdout));
    let complete = || store.health().unwrap().count(TriggerState::Complete);
    wait_for("every trigger to fire", || (complete() == MANY as u64).then_some(()));
    (folder, daemon)
}

#[test]
fn a_stuck_or_closed_standard_output_stops_neither_firing_nor_shutdown() {
    let (_unread, stuck) = std::io::pipe().unwrap();
    let (_, closed) = std::io::pipe().unwrap();
    for stdout in [stuck, closed] {
        let (_folder, mut daemon) = drain_many(stdout);
        assert!(daemon.end(Signal::TERM).success());
    }
}

#[test]
fn lines_that_are_still_queued_at_shutdown_are_written() {
    let (mut reader, writer) = std::io::pipe().unwrap();
    let (folder, mut daemon) = drain_many(writer);
    let store = folder.store();
    kill_process(Pid::from_child(&daemon.0), Signal::INT).unwrap();
    wait_for("the scheduler to stop", || store.instances().unwrap().is_empty().then_some(()));
    let mut log = String::new();
    reader.read_to_string(&mut log).unwrap();
    assert_eq!(log.matches("SUCCEEDED").count(), MANY);
    assert!(daemon.0.wait().unwrap().success());
}

#[test]
fn a_shutdown_interrupts_a_program_logs_it_and_the_next_start_runs_it_again() {
    let folder = Folder::new();
    folder.add_script("a", "echo > started; [ $QUARTZITE_ATTEMPT = 2 ] || sleep 300");
    let mut daemon = folder.daemon("--json");
    folder.read("started");
    assert!(daemon.end(Signal::TERM).success());
    let line: Value = serde_json::from_str(&folder.read("log")).unwrap();
    assert_eq!(line["outcome"], "INTERRUPTED");
    let _daemon = folder.daemon("");
    assert_eq!(folder.run_of("a", Outcome::Succeeded).attempt, 2);
}

#[test]
fn the_alarm_reads_the_firing_that_failed_for_good() {
    let folder = Folder::new();
    folder.add_script("'$(touch x)' --max-retries 1 --retry-delay 1ms", "echo oops >&2; exit 7");
    let _daemon = folder.daemon("--on-failure 'cat >> alarm'");
    let cause: Value = serde_json::from_str(&folder.read("alarm")).unwrap();
    assert_eq!(cause["job"]["name"], "$(touch x)");
    assert_eq!((&cause["attempt"], &cause["error"]), (&2.into(), &"exit status 7".into()));
    assert_eq!(cause["output"], "oops\n");
    assert!(!folder.path("x").exists());
}

#[test]
fn an_alarm_that_a_crash_cuts_off_is_raised_again() {
    let folder = Folder::new();
    folder.add_script("a", "exit 1");
    let mut daemon = folder.daemon("--on-failure 'echo > started; sleep 300'");
    folder.read("started");
    daemon.end(Signal::KILL);
    let _daemon = folder.daemon("--on-failure 'cat > alarm'");
    assert!(folder.read("alarm").contains("exit status 1"));
}

#[test]
fn status_fails_with_no_scheduler_or_an_overdue_or_faulty_trigger() {
    let folder = Folder::new();
    let await_status = |code, cause: &str| {
        wait_for(cause, || {
            let output = folder.output("status");
            (output.status.code() == Some(code) && text(&output.stderr).contains(cause))
                .then_some(())
        });
    };
    folder.ok("add a --schedule @yearly --handler elsewhere");
    await_status(3, "no scheduler");
    let _daemon = folder.daemon("");
    await_status(0, "");
    assert_eq!(folder.json("status")["missing_handlers"][0], "elsewhere");
    folder.sql("UPDATE quartzite_triggers SET next_fire_time = 1700000000000");
    await_status(3, "1 trigger overdue");
    folder.sql("UPDATE quartzite_triggers SET schedule = 'dayly'");
    await_status(3, "1 trigger in error");
}

#[test]
fn fire_works_while_paused_and_with_wait_fails_as_the_run_does() {
    let folder = Folder::new();
    folder.add_script("a --paused", "echo said; test -e flag");
    let _daemon = folder.daemon("");
    let failed = folder.output("fire a --wait");
    assert_eq!(failed.status.code(), Some(1));
    assert!(
        text(&failed.stdout).contains("said") && text(&failed.stderr).contains("exit status 1")
    );
    std::fs::write(folder.path("flag"), "").unwrap();
    assert_eq!(folder.json("fire a --wait")["runs"][0]["outcome"], "SUCCEEDED");
    assert_eq!(folder.json("show a")["trigger"]["state"], "PAUSED");
}

#[test]
fn an_applications_live_scheduler_can_be_steered() {
    let folder = Folder::new();
    let scheduler = Scheduler::builder(folder.store()).handler("sync", |run| {
        run.set_output(run.data::<Value>()?.to_string());
        Ok(run.sleep(std::time::Duration::from_secs(300))?)
    });
    let scheduler = scheduler.build().unwrap();
    scheduler.declare_job(Job::new("sync")).unwrap();
    scheduler.start().unwrap();
    folder.ok("fire sync --data '{\"n\": 17}'");
    let run = folder.run_of("sync", Outcome::Running).run_id;
    folder.ok(&format!("interrupt --run {run}"));
    assert_eq!(folder.run_of("sync", Outcome::Cancelled).output.unwrap(), r#"{"n":17}"#);
}

#[test]
fn fire_does_not_wait_for_a_retry_that_a_pause_holds() {
    let folder = Folder::new();
    folder.add_script("a --paused --max-retries 1", "exit 4");
    folder.ok("pause --all");
    let _daemon = folder.daemon("");
    for line in ["fire a --wait", "fire --job a --wait"] {
        let output = folder.output(line);
        assert_eq!(output.status.code(), Some(1));
        assert!(text(&output.stderr).contains("exit status 4; a pause holds"), "{output:?}");
    }
}

#[test]
fn a_program_succeeds_even_if_run_inherits_an_ignored_sigchld() {
    let folder = Folder::new();
    folder.add_script("a", "true");
    let mut command = folder.program("bash");
    command.args(["-c", "trap '' CHLD; exec \"$0\" run", crate::support::BINARY]);
    let _daemon = crate::support::Daemon::start(command.stdout(std::process::Stdio::null()));
    folder.run_of("a", Outcome::Succeeded);
}

#[test]
fn an_interrupt_during_a_back_off_cancels_the_retry_and_says_so() {
    let folder = Folder::new();
    folder.add_script("t --max-retries 5 --retry-delay 1h", "exit 1");
    let _daemon = folder.daemon("");
    folder.run_of("t", Outcome::Pending);
    assert_eq!(folder.ok("interrupt t"), "Cancelled 1 waiting run.\n");
    folder.run_of("t", Outcome::Cancelled);
    assert_eq!(folder.ok("interrupt t"), "No firing was under way, so nothing was stopped.\n");
}

#[test]
fn a_time_that_is_dropped_has_a_line_in_the_log() {
    let folder = Folder::new();
    folder.ok("add late --at -1h --misfire-policy skip -- true");
    let _daemon = folder.daemon("");
    let log = folder.read("log");
    assert!(log.contains("late SKIPPED: misfire policy skip dropped"), "{log}");
}
