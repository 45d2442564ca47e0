//! Pauses that stack, and the record of changes, as the command shows them.

use quartzite::chrono::Duration;
use quartzite::{Outcome, Scope};
use serde_json::{Value, json};

use crate::support::{Folder, text, wait_for};

fn with(triggers: &[&str]) -> Folder {
    let folder = Folder::new();
    for trigger in triggers {
        folder.ok(&format!("add --schedule @yearly --handler noop {trigger}"));
    }
    folder
}

fn is_paused(folder: &Folder, name: &str) -> bool {
    folder.json(&format!("show {name}"))["trigger"]["state"] == "PAUSED"
}

#[track_caller]
fn says(said: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| said.contains(part)), "{parts:?} in {said}");
}

#[test]
fn a_resume_of_all_leaves_a_single_pause_and_says_why_until_it_is_forced() {
    let folder = with(&["buggy", "fine"]);
    folder.ok("pause buggy --reason 'it double-charges'");
    folder.ok("pause --all");
    let said = folder.ok("resume --all");
    says(&said, &["Resumed 1 trigger.", "1 trigger is still paused", "it double-charges"]);
    assert!(is_paused(&folder, "buggy") && !is_paused(&folder, "fine"));
    says(&folder.ok("resume --all --force"), &["by force, and lifted 1 pause"]);
    assert!(!is_paused(&folder, "buggy"));
}

#[test]
fn resuming_the_wrong_pause_changes_nothing_and_prints_a_command_that_lifts_the_right_one() {
    let folder = with(&["\"it's\" --group=-g"]);
    let name = "\"it's\"";
    for scope in [&format!("--job {name}"), "--group=-g", "--job-group=-g", "--all", name] {
        folder.ok(&format!("pause {scope}"));
        let record = folder.json("changes --all");
        let said = folder.ok(&format!("resume {}", if scope == name { "--all" } else { name }));
        says(&said, &["Nothing changed", "still paused"]);
        assert_eq!(folder.json("changes --all"), record);
        folder.ok(said.split("to lift it: quartzite ").nth(1).unwrap());
        assert!(!is_paused(&folder, name), "{scope}");
    }
}

#[test]
fn a_name_means_the_triggers_own_pause_and_a_jobs_pause_can_be_lifted_after_its_removal() {
    let folder = with(&["a --paused"]);
    assert_eq!(folder.json("resume a")["changed"], 1);
    for line in ["pause a", "pause --job a", "remove a"] {
        folder.ok(line);
    }
    assert_eq!(folder.store().pauses().unwrap(), [Scope::Job("a".into())]);
    assert_eq!(folder.json("resume --job a")["lifted"], 1);
    folder.refuses("resume --job a", "does not exist");
}

#[test]
fn a_pause_takes_an_end_that_a_second_pause_does_not_shorten() {
    let folder = with(&["a --tz Asia/Tokyo", "b"]);
    let pause = folder.json("pause a --until '2199-03-01 09:00'");
    assert_eq!(pause["pause"]["until_time"], "2199-03-01T00:00:00Z");
    says(&folder.ok("pause a --for 1h"), &["never shortens", "2199-03-01 09:00:00 +09:00"]);
    folder.refuses("pause b --until -1h", "not in the future");
    folder.refuses("pause b --for 1h --until +2h", "cannot be used with");
    assert!(!is_paused(&folder, "b"));
    folder.ok("pause --job b --for 2h");
    let pause = folder.store().trigger("b").unwrap().unwrap().pauses.remove(0);
    assert_eq!(pause.until_time.unwrap() - pause.paused_time.unwrap(), Duration::hours(2));
}

#[test]
fn a_resume_counts_what_runs_at_once_unless_missed_times_are_skipped() {
    let folder = with(&["a --paused", "b --paused"]);
    folder.sql("UPDATE quartzite_triggers SET next_fire_time = 1000");
    says(
        &folder.ok("resume a"),
        &["1 trigger will fire at once", "retries and other pending runs"],
    );
    assert_eq!(folder.json("resume b --skip-missed")["run_at_once"], 0);
    let _daemon = folder.daemon("");
    folder.run_of("a", Outcome::Succeeded);
    folder.run_of("b", Outcome::Skipped);
    assert_eq!(folder.json("history b").as_array().unwrap().len(), 1);
}

#[test]
fn every_view_says_who_paused_and_why_and_a_reason_stays_text() {
    let folder = with(&["a"]);
    folder.ok("pause a --reason 'un\u{1b}[2Jpaid\nbill'");
    let actor = format!("{}@{}", whoami::username().unwrap(), whoami::hostname().unwrap());
    for line in ["show a", "list", "status", "changes", "resume --all"] {
        let said = text(&folder.command(line).env("CLICOLOR_FORCE", "1").output().unwrap().stdout);
        says(&said, &[&actor, r"un\u{1b}[2Jpaid\nbill"]);
    }
}

#[test]
fn status_names_a_few_pauses_and_the_oldest_first() {
    let folder = with(&["a", "b", "c", "d", "e", "f", "g", "old --paused"]);
    folder.sql("UPDATE quartzite_triggers SET trigger_state = 'PAUSED' WHERE trigger_name < 'o'");
    let said = text(&folder.output("status").stdout);
    assert_eq!(said.matches("to lift it").count(), 5, "{said}");
    says(said.lines().find(|line| line.contains("Paused  ")).unwrap(), &["trigger old"]);
    says(&said, &["and more", "pauses_in_force in `quartzite status --json`"]);
}

#[test]
fn a_triggers_changes_take_in_the_pauses_over_it_and_outlast_it() {
    let folder = with(&["a --group g", "other"]);
    for line in
        ["pause other", "pause --group g", "edit g.a --repeat-count 7", "fire g.a", "pause --all"]
    {
        folder.ok(line);
    }
    let listed = |line: &str| -> Vec<Value> {
        let changes = folder.json(line).as_array().unwrap().clone();
        assert!(changes.iter().all(|change| change["source"] == "command"), "{changes:?}");
        changes.iter().map(|change| change["action"].clone()).collect()
    };
    assert_eq!(json!(listed("changes g.a")), json!(["pause", "fire", "edit", "pause"]));
    assert_eq!([listed("changes").len(), listed("changes -n 2").len()], [5, 2]);
    folder.ok("remove g.a");
    assert_eq!(listed("changes g.a")[0], "remove");
    folder.refuses("changes nobody", "does not exist");
}

#[test]
fn a_second_pause_and_a_resume_say_whose_pause_they_met_and_what_became_of_its_end() {
    let folder = with(&["a"]);
    let store = folder.store().acting_as("ann");
    store.pause(quartzite::Pause::new(Scope::All).reason("INCI\u{1b}DENT")).unwrap();
    let said = folder.ok("pause --all --for 5m --reason deploy");
    says(&said, &[r"already by ann (INCI\u{1b}DENT)", "replaces", "will not end by itself"]);
    assert!(!said.contains("end stays") && !said.contains("0 triggers"), "{said}");
    says(&folder.ok("resume --all"), &["ends the pause of all triggers by ", "(deploy)"]);

    folder.ok("pause a --until 2199-03-01T09:00:00Z");
    says(&folder.ok("pause a"), &["was to end at 2199-03-01 09:00:00 UTC, and now has no end"]);
    says(&folder.ok("pause --job a"), &["Paused job a."]);
}

#[test]
fn a_forced_resume_names_the_pause_that_it_lets_a_trigger_through() {
    let folder = with(&["a", "b"]);
    folder.ok("pause --all --reason moving");
    let said = folder.ok("resume a --force");
    says(&said, &["by force.", "exception to the pause of all triggers by ", "(moving)"]);
    assert!(!is_paused(&folder, "a") && is_paused(&folder, "b"));
}

#[test]
fn a_resume_of_a_job_names_the_pause_that_holds_its_chained_run() {
    let folder = Folder::new();
    folder.ok("add second --no-schedule -- true");
    folder.add_script("first --on-success second", "until test -e go; do sleep 0.05; done");
    let _daemon = folder.daemon("");
    folder.run_of("first", Outcome::Running);
    folder.ok("pause first --reason suspect");
    std::fs::write(folder.path("go"), "").unwrap();
    let held = folder.run_of("second", Outcome::Pending).run_id;
    says(&folder.ok(&format!("show --run {held}")), &["trigger first is paused", "suspect"]);
    let said = folder.ok("resume --job second");
    says(&said, &["Nothing changed", "held by the pause of trigger first", "(suspect)"]);
    let lift = said.split("to lift it: quartzite ").nth(1).unwrap().trim();
    says(&folder.ok(&format!("{lift} --skip-missed")), &["other pending runs"]);
    folder.run_of("second", Outcome::Succeeded);
}

#[test]
fn a_groups_changes_take_in_those_of_its_triggers_and_a_mistyped_group_is_refused() {
    let folder = with(&["a --group g", "other"]);
    for line in ["pause other", "edit g.a --repeat-count 7", "pause --all", "remove g.a"] {
        folder.ok(line);
    }
    let changes = folder.json("changes --group g");
    let subjects = Vec::from_iter(changes.as_array().unwrap().iter().map(|one| &one["subject"]));
    assert_eq!(subjects, ["trigger g.a", "all triggers", "trigger g.a"]);
    folder.refuses("changes --group gg", "trigger group gg does not exist");
}

#[test]
fn a_number_of_128_bits_in_job_data_keeps_every_digit() {
    let (folder, number) = (Folder::new(), u128::MAX.to_string());
    let data = format!(r#"--data '{{"id": [{number}]}}'"#);
    let added = folder.ok(&format!("--json add a --at now {data} -- printenv QUARTZITE_DATA"));
    says(&added, &[&number]);
    folder.ok(&format!("add b --at now --handler noop {data}"));
    for line in [
        "--json edit a --env A=1",
        "--json show a",
        "--json show --job a",
        "--json list --jobs",
        "show b",
    ] {
        says(&folder.ok(line), &[&number]);
    }
    let _daemon = folder.daemon("");
    says(&folder.run_of("a", Outcome::Succeeded).output.unwrap(), &[&number]);
}

#[test]
fn status_is_unhealthy_while_programs_find_no_descriptors() {
    let folder = Folder::new();
    folder.add_script("a --shards 30", "until test -e go; do sleep 0.2; done");
    folder.sql("UPDATE quartzite_triggers SET misfire_policy = 'fire_all', start_time = 1000, next_fire_time = 1000");
    let mut command = folder.program("sh");
    command.args(["-c", "ulimit -n 64; exec \"$0\" run >log", crate::support::BINARY]);
    let _daemon = crate::support::Daemon::start(&mut command);
    wait_for("status to name the shortage", || {
        let output = folder.output("status");
        (output.status.code() == Some(3) && text(&output.stderr).contains("no room")).then_some(())
    });
    std::fs::write(folder.path("go"), "").unwrap();
    wait_for("status to recover", || folder.output("status").status.success().then_some(()));
}

#[test]
fn a_late_run_that_its_handler_has_snoozed_is_healthy() {
    let folder = Folder::new();
    folder.ok("add a --at -1h --misfire-policy fire_all --handler later");
    let snooze = || quartzite::JobError::snooze(std::time::Duration::from_secs(30), "not yet");
    let builder = quartzite::Scheduler::builder(folder.store());
    let scheduler = builder.handler("later", move |_| Err(snooze())).build().unwrap();
    scheduler.start().unwrap();
    wait_for("a snooze", || folder.run_of("a", Outcome::Pending).error);
    folder.ok("status");
}
