//! `prune`, what a daemon prunes by itself, and the history's filter.

use std::process::Stdio;

use quartzite::{Outcome, RunQuery};
use rustix::process::Signal;

use crate::support::{Daemon, Folder, text, wait_for};

fn runs_of(folder: &Folder, job: &str) -> usize {
    folder.store().runs(&RunQuery::new().job(job).limit(10_000)).unwrap().len()
}

#[test]
fn a_job_that_was_added_for_one_time_goes_with_its_run_and_others_stay() {
    let folder = Folder::new();
    folder.ok("add once --at now -- true");
    folder.ok("add kept --no-schedule -- true");
    folder.ok("add kept --job kept --at now");
    folder.ok("add wanted --at now -- true");
    folder.ok("add wanted --replace --no-schedule -- true");
    let mut daemon = folder.daemon("");
    for job in ["once", "kept", "wanted"] {
        folder.run_of(job, Outcome::Succeeded);
    }
    daemon.end(Signal::TERM);
    assert_eq!(folder.json("prune --keep-runs 0")["pruned"], 6);
    let jobs = folder.store().jobs(&quartzite::JobQuery::new()).unwrap();
    assert_eq!(jobs.iter().map(|job| job.key.name()).collect::<Vec<_>>(), ["kept", "wanted"]);
}

#[test]
fn a_daemon_keeps_to_its_bound_in_bytes_and_prune_makes_the_file_smaller() {
    let folder = Folder::new();
    folder.ok("add wordy --no-schedule --shards 40 -- sh -c 'yes | head -c 60000'");
    folder.ok("fire wordy");
    let _daemon = folder.daemon("--keep-bytes 1.25MB");
    wait_for("all to have run, and half to be pruned", || {
        let health = folder.store().health().unwrap();
        let is_done = health.pending_runs + health.running_runs == 0;
        (is_done && runs_of(&folder, "wordy") == 20).then_some(())
    });
    assert!(folder.ok("prune --keep-bytes 100kB --compact").contains("Gave back"));
    assert!(std::fs::metadata(folder.path("quartzite.db")).unwrap().len() < 400_000);
    folder.ok("fire wordy");
    wait_for("it to go on firing", || {
        let newest = folder.store().runs(&RunQuery::new().outcome(Outcome::Succeeded)).unwrap();
        newest.first().filter(|run| run.run_id.0 > 40).map(drop)
    });
}

#[test]
fn failed_takes_in_timeouts_and_lost_runs_in_the_history_and_the_counts() {
    let folder = Folder::new();
    folder.add_script("fails", "exit 1");
    folder.add_script("hangs --timeout 100ms", "exec sleep 60");
    folder.add_script("works", "true");
    let _daemon = folder.daemon("");
    folder.run_of("fails", Outcome::Failed);
    folder.run_of("hangs", Outcome::TimedOut);
    folder.run_of("works", Outcome::Succeeded);
    let listed = |outcome: &str| {
        let lines = folder.ok(&format!("history --outcome {outcome}"));
        ["fails", "hangs", "works"].map(|name| lines.contains(name))
    };
    assert_eq!(listed("failed"), [true, true, false]);
    assert_eq!(listed("Failed-Only"), [true, false, false]);
    assert!(folder.ok("status").contains("1 succeeded, 2 failed (1 timed out)"));
    folder.sql("UPDATE quartzite_finished_runs SET outcome = 'LOST' WHERE job_name = 'works'");
    assert_eq!(listed("failed"), [true, true, true]);
}

/// Runs a daemon whose clock is off by this much, until it has fired `marker` and pruned after that.
fn run_with_clock(folder: &Folder, offset: &str) {
    // The `faketime` program would stand between the daemon and a signal, so only its library is used.
    let library = folder.program("faketime").args(["-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let mut command = folder.command("run");
    command.env("LD_PRELOAD", text(&library.unwrap().stdout).trim()).env("FAKETIME", offset);
    command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
    let mut daemon = Daemon::start(command.stdout(Stdio::null()));
    let store = folder.store();
    // It looks for something to prune within a second and a quarter of any run.
    for _ in 0..2 {
        let query = RunQuery::new().firing(store.fire_job("marker").unwrap());
        let query = query.outcome(Outcome::Succeeded);
        wait_for("the marker to run", || store.runs(&query).unwrap().pop());
        std::thread::sleep(std::time::Duration::from_millis(700));
    }
    daemon.end(Signal::TERM);
}

#[test]
#[ignore = "needs faketime"]
fn a_daemon_under_a_wrong_clock_erases_nothing_and_a_long_absence_is_pruned_later() {
    let folder = Folder::new();
    folder.ok("add marker --no-schedule --handler noop");
    run_with_clock(&folder, "+0");
    run_with_clock(&folder, "+365d");
    assert_eq!(runs_of(&folder, "marker"), 4);

    run_with_clock(&folder, "+0");
    assert_eq!(runs_of(&folder, "marker"), 6);
    let store = folder.store();
    assert_eq!(
        store.outcome_counts(store.now() + quartzite::chrono::TimeDelta::days(1)).unwrap(),
        []
    );

    run_with_clock(&folder, "+1440h");
    assert_eq!(runs_of(&folder, "marker"), 8);
    run_with_clock(&folder, "+1442h");
    assert_eq!(runs_of(&folder, "marker"), 4);
}
