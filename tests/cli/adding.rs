//! `init`, `add`, `edit`, `next` and `calendar`.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::{Folder, text};

#[test]
fn init_and_add_say_that_they_made_a_file_and_keep_it_to_its_owner() {
    for line in ["init", "add a --schedule @daily -- true"] {
        let folder = Folder::new();
        let said = || {
            let output = folder.output(line);
            text(&output.stdout) + &text(&output.stderr)
        };
        assert!(said().contains("Created"));
        assert!(!said().contains("Created"));
        let mode = folder.path("quartzite.db").metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
    }
}

#[test]
fn a_mistyped_db_gets_one_line_and_no_file() {
    let folder = Folder::new();
    for line in [
        "list",
        "show a",
        "history",
        "status",
        "pause --all",
        "resume a",
        "edit a --priority 1",
        "fire a",
        "interrupt a",
        "remove a",
        "calendar set a SAT",
    ] {
        folder.refuses(&format!("--db typo.db {line}"), "cannot open typo.db");
    }
    assert!(folder.files().is_empty());
}

#[test]
fn a_bad_add_or_run_gets_one_line_and_no_file() {
    let folder = Folder::new();
    for (line, cause) in [
        ("add a --schedule '0 25 * * *' -- true", "hour 25"),
        ("add a --schedule '0 0 30 2 *' -- true", "trigger a"),
        ("add a --schedule @daily --tz Mars/Olympus -- true", "Mars/Olympus"),
        ("add a --schedule @daily --shards 0 -- true", "shards"),
        ("add a --schedule @daily --timeout 30 -- true", "unit"),
        ("add a --schedule @daily --start 01/02/2027 -- true", "ambiguous"),
        ("add a --at '2097-10-27 02:30' --tz Europe/Berlin -- true", "twice"),
        ("add a --schedule @daily --cwd nowhere -- true", "nowhere"),
        ("add a --schedule @daily --data '{' --handler h", "JSON"),
        ("add a --schedule @daily --handler noop -- true", "handler noop"),
        ("add a --schedule @daily --calendar closed -- true", "cannot open"),
        ("add a --schedule @daily", "what to run"),
        ("add a -- true", "--schedule"),
        ("add ' ' --schedule @daily -- true", "empty"),
        ("add a --shedule @daily -- true", "--schedule"),
        ("add a --schedule @daily echo hi", "a program after --"),
        ("run --workers 0", "--workers"),
        ("run --on-failure \"echo 'open\"", "quote"),
    ] {
        folder.refuses(line, cause);
        assert!(folder.files().is_empty(), "{line}");
    }
}

#[test]
fn add_reaches_every_option_and_edit_takes_the_optional_ones_away() {
    let folder = Folder::new();
    folder.ok("add after --no-schedule --handler noop");
    folder.ok("calendar set closed saturday,sunday 2097-03-05");
    let added = folder.json(
        "add a --group g --schedule '0 9 * * *' --time-zone asia/tokyo --start '2097-03-01 08:00' \
         --end 2097-12-31 --repeat-count 50 --calendar closed --misfire-policy Fire-All --priority -2 \
         --trigger-data '{\"x\":1}' --env A=b=c --description note --concurrency PER_JOB \
         --when-busy skip --no-recover --max-retries 3 --retry-delay 2m --timeout-ms 1500 --shards 2 \
         --shard-parameters 1=b --on-success after --on-failure after -- echo 'a b' --json",
    );
    let (key, after) =
        (json!({"group": "g", "name": "a"}), json!([{"group": "DEFAULT", "name": "after"}]));
    let here = folder.path("").canonicalize().unwrap();
    assert_eq!(
        added["job"],
        json!({
            "key": key, "handler": "command", "description": "note", "concurrency": "per_job",
            "data": {"argv": ["echo", "a b", "--json"], "cwd": here, "env": {"A": "b=c"}},
            "when_busy": "skip", "recover": false, "max_retries": 3, "retry_delay_ms": 120_000,
            "timeout_ms": 1500, "shards": 2, "shard_parameters": "1=b", "on_success": after, "on_failure": after,
            "queue": null, "priority": -2,
        })
    );
    assert_eq!(
        added["trigger"],
        json!({
            "key": key, "job": key, "schedule": "0 9 * * *", "time_zone": "Asia/Tokyo",
            "start_time": "2097-02-28T23:00:00Z", "end_time": "2097-12-31T14:59:59.999Z",
            "repeat_count": 50, "calendar": "closed", "misfire_policy": "fire_all", "priority": -2,
            "data": {"x": 1}, "state": "WAITING", "next_fire_time": "2097-03-01T00:00:00Z",
            "prev_fire_time": null, "error": null, "pauses": [], "queue": null, "run_queue": "default",
        })
    );
    assert_eq!(
        added["upcoming"],
        json!(["2097-03-01T00:00:00Z", "2097-03-04T00:00:00Z", "2097-03-06T00:00:00Z"])
    );

    folder.refuses("calendar remove closed", "still uses it");
    let edited = folder.json(
        "edit a --end none --calendar '' --timeout NONE --on-success none --unset-env A --recover -- date",
    );
    assert_eq!(edited["job"]["data"], json!({"argv": ["date"], "cwd": here}));
    assert!(edited["job"]["timeout_ms"].is_null() && edited["trigger"]["end_time"].is_null());
    assert_eq!((&edited["job"]["on_success"], &edited["job"]["on_failure"]), (&json!([]), &after));
    assert_eq!(edited["job"]["recover"], true);
    assert_eq!(folder.json("calendar")[0]["excludes"], json!(["SAT,SUN", "2097-03-05"]));
    folder.ok("calendar remove closed");
    folder.refuses("calendar remove closed", "does not exist");
}

#[test]
fn add_stores_the_machines_zone_and_prints_three_times_in_it() {
    let folder = Folder::new();
    let mut add = folder.command("add a --schedule '30 2 * * *' -- true");
    let printed = text(&add.env("TZ", ":Asia/Kolkata").output().unwrap().stdout);
    assert_eq!(printed.matches("02:30:00 +05:30").count(), 3, "{printed}");
    assert_eq!(
        folder.json("edit a --start '2097-01-01 12:00'")["trigger"]["start_time"],
        "2097-01-01T06:30:00Z"
    );
}

#[test]
fn a_second_add_is_refused_unless_it_replaces_and_then_a_pause_stays() {
    let folder = Folder::new();
    folder.ok("add a --schedule @daily --paused -- true");
    folder.refuses("add a --schedule @hourly -- false", "--replace");
    let replaced = folder.json("add a --schedule @hourly --replace -- false");
    assert_eq!(replaced["trigger"]["state"], "PAUSED");
    assert_eq!(replaced["job"]["data"]["argv"], json!(["false"]));
}

#[test]
fn replacing_with_the_same_definition_changes_nothing_wherever_it_is_typed() {
    let folder = Folder::new();
    let lines = [
        "add --replace weekly -s 'every 1 week' -e A=1 -- true",
        "add --replace spent --at '2020-01-01 09:00' -- true",
    ];
    lines.iter().for_each(|line| assert!(folder.ok(line).starts_with("Added")));
    let mut daemon = folder.daemon("");
    for job in ["weekly", "spent"] {
        folder.run_of(job, quartzite::Outcome::Succeeded);
    }
    daemon.end(rustix::process::Signal::TERM);
    let shown = || [folder.json("show weekly"), folder.json("show spent")];
    let before = shown();

    std::fs::create_dir(folder.path("elsewhere")).unwrap();
    let from_elsewhere = |line: &str| {
        let mut command = folder.command(&format!("--db ../quartzite.db {line}"));
        command.current_dir(folder.path("elsewhere")).env("TZ", "Asia/Tokyo");
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    let said = lines.map(from_elsewhere);
    assert_eq!(shown(), before);
    assert!(said.iter().all(|text| text.starts_with("Unchanged")), "{said:?}");

    let said =
        from_elsewhere("add --replace weekly -s 'every 1 week' --tz Europe/Oslo --cwd . -- true");
    assert!(said.starts_with("Replaced"), "{said}");
    let weekly = folder.json("show weekly");
    assert_eq!(weekly["job"]["data"], json!({ "argv": ["true"], "cwd": folder.path("elsewhere") }));
    assert_eq!(weekly["trigger"]["time_zone"], "Europe/Oslo");
    assert_eq!(weekly["trigger"]["next_fire_time"], before[0]["trigger"]["next_fire_time"]);
    assert_eq!(folder.json("add --replace spent --at +1h -- true")["trigger"]["state"], "WAITING");
}

#[test]
fn an_edit_that_is_half_wrong_changes_nothing() {
    let folder = Folder::new();
    folder.ok("add a --schedule @yearly --tz Europe/Berlin -- true");
    let before = folder.json("show a");
    for (line, cause) in [
        ("edit a --max-retries 9 --calendar typo", "typo"),
        ("edit a --max-retries 9 --start '2097-03-31 02:30'", "does not exist in Europe/Berlin"),
        ("edit a --priority 9 --shards 0", "shards"),
        ("edit a --priority 9 --cwd nowhere", "nowhere"),
        ("edit a --priority 9 --on-failure typo", "job typo does not exist"),
        ("edit a", "nothing to change"),
    ] {
        folder.refuses(line, cause);
        assert_eq!(folder.json("show a"), before, "{line}");
    }
}

#[test]
fn a_row_that_sql_has_broken_can_be_shown_and_mended() {
    let folder = Folder::new();
    folder.ok("add a --schedule @daily -- true");
    folder.sql("UPDATE quartzite_triggers SET time_zone = 'Berlin'");
    assert!(folder.ok("show a").contains("`Berlin` is unknown"));
    assert!(folder.ok("list").contains("ERROR"));
    assert_eq!(folder.json("edit a --tz Europe/Berlin")["trigger"]["state"], "WAITING");
}

#[test]
fn next_prints_instants_without_a_store_and_fails_if_there_are_none() {
    let folder = Folder::new();
    assert_eq!(
        folder.ok("next '30 2 * * *' --tz America/New_York --after 2027-03-13 --count 2"),
        "2027-03-13T02:30:00-05:00\n2027-03-14T03:00:00-04:00\n"
    );
    assert_eq!(
        folder.json("next 'every 500ms' --after 2027-01-01T00:00:00Z --count 2"),
        json!(["2027-01-01T00:00:00.500Z", "2027-01-01T00:00:01Z"])
    );
    assert_eq!(
        folder.ok("next once --after 2027-01-01 --start 2027-02-01"),
        "2027-02-01T00:00:00Z\n"
    );
    folder.refuses("next '0 0 30 2 *'", "no fire time");
    assert!(folder.files().is_empty());
}

#[test]
fn new_data_keeps_the_working_folder() {
    let folder = Folder::new();
    folder.ok(r#"add a --schedule @daily --handler command --data '{"argv":["true"]}'"#);
    folder.ok(r#"edit a --data '{"argv":["false"]}'"#);
    assert!(folder.store().job("a").unwrap().unwrap().data.unwrap().contains("cwd"));
    folder.refuses("--db :memory: add a --schedule @daily -- true", "give a path");
}

#[test]
fn a_date_alone_works_where_the_clocks_skip_its_midnight() {
    let printed =
        Folder::new().ok("next '0 * * * *' --tz America/Santiago --after 2027-09-05 --count 1");
    assert!(
        printed.contains("2027-09-05T02:00:00-03:00") || printed.contains("2027-09-05T05:00:00Z"),
        "{printed}"
    );
}

#[test]
fn a_zone_abbreviation_is_refused_but_a_row_that_has_one_keeps_its_times() {
    let folder = Folder::new();
    folder.refuses("add a --schedule @daily --tz EST -- true", "America/New_York");
    folder.ok("add a --schedule @daily --tz UTC --start 2100-07-01 -- true");
    let store = folder.store();
    let error = store.edit_trigger("a", |trigger| trigger.time_zone = "Etc/GMT+5".into());
    assert!(error.unwrap_err().to_string().contains("sign reversed"));

    folder.sql("UPDATE quartzite_triggers SET time_zone = 'EST'");
    let edited = folder.json("edit a --schedule '0 9 * * *'");
    assert_eq!(edited["upcoming"][0], "2100-07-01T14:00:00Z");
    assert!(folder.ok("show a").contains("09:00:00"));
    let replaced = folder.json("add a --replace --schedule @daily --start 2100-07-01 -- true");
    assert_eq!(replaced["trigger"]["time_zone"], "EST");
}

#[test]
fn add_edit_show_and_next_say_the_schedule_in_words() {
    let folder = Folder::new();
    let added = folder.ok("add backup --schedule '0 0 9 ? * 1-5' -- true");
    assert!(added.contains("09:00, Sunday to Thursday"), "{added}");
    for line in ["edit backup --schedule 'H 3 * * *'", "show backup"] {
        let said = folder.ok(line);
        assert!(said.contains("03:13, every day") && said.contains("03:13:00"), "{said}");
    }
    let output = folder.output("next 'every weekday at 6:30pm'");
    assert_eq!(text(&output.stderr), "18:30, Monday to Friday\n");
}

#[test]
fn a_zone_in_the_schedule_is_the_triggers_unless_it_has_another() {
    let folder = Folder::new();
    let tokyo = "--schedule 'CRON_TZ=Asia/Tokyo 0 9 * * *' --start 2100-01-01";
    let mut add = folder.command(&format!("add a {tokyo} -- true"));
    assert!(add.env("TZ", "Europe/Berlin").output().unwrap().status.success());
    folder.ok("add b --schedule daily --tz UTC -- true");
    for shown in [folder.json("show a"), folder.json(&format!("edit b {tokyo}"))] {
        assert_eq!(shown["trigger"]["time_zone"], "Asia/Tokyo");
        assert_eq!(shown["upcoming"][0], "2100-01-01T00:00:00Z");
    }
    folder.refuses(&format!("add c {tokyo} --tz UTC -- true"), "but the time zone is UTC");
    folder.refuses("edit a --schedule 'TZ=Europe/Paris daily'", "but the time zone is Asia/Tokyo");
    folder.refuses("next 'TZ=Europe/Paris daily' --tz UTC", "but --tz is UTC");
}
