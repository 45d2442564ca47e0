//! Queues, their limits, and enqueued runs.

use quartzite::Outcome;
use serde_json::{Value, json};

use crate::server::SHARED;
use crate::support::{Folder, text, wait_for};

/// A program that says that it has begun, and ends when the file `go` appears.
const HELD: &str = "-- sh -c 'echo >> began; until [ -e go ]; do sleep 0.02; done'";

fn enqueue(folder: &Folder, line: &str) -> i64 {
    folder.json(&format!("enqueue {line}"))["firing_id"].as_i64().unwrap()
}

fn remarks(folder: &Folder, line: &str) -> String {
    let output = folder.output(line);
    assert!(output.status.success(), "{line}: {output:?}");
    text(&output.stderr)
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn setting_one_limit_keeps_the_other_and_bad_ones_say_what_is_allowed() {
    let folder = Folder::new();
    folder.ok("init");
    let limits =
        |count: Value, rate: Value| json!({"name": "mail", "max_running": count, "rate": rate});
    assert_eq!(folder.json("queue set mail --max-running 2"), limits(json!(2), json!(null)));
    assert_eq!(
        folder.json("queue set ' mail ' --rate '100 Per Minute'"),
        limits(json!(2), json!("100/m"))
    );
    for (line, cause) in [
        ("queue set mail", "--max-running"),
        ("queue set mail --max-running 0", "from 1 to"),
        ("queue set mail --max-running -1", "from 1 to"),
        ("queue set mail --max-running 2000000000 --rate 1/s", "from 1 to"),
        ("queue set mail --rate 5", "5/s"),
        ("queue set mail --rate 0.5/s", "5/s"),
        ("queue set '' --rate 5/s", "empty"),
        ("queue remove mial", "queue mial does not exist"),
        ("queue remove default", "no limits"),
        ("pause --queue mial", "queue mial does not exist"),
        ("resume --queue mial", "queue mial does not exist"),
        ("changes --queue mial", "queue mial does not exist"),
        ("run --queues ,", "names no queue"),
        ("run --name ' '", "from 1 to 200"),
    ] {
        folder.refuses(line, cause);
    }
    assert_eq!(
        folder.json("queue set mail --max-running none"),
        limits(json!(null), json!("100/m"))
    );
    folder.ok("queue remove mail");
    assert_eq!(folder.json("queue list"), json!([]));
    let changes = folder.json("changes --queue mail");
    assert_eq!(column(&changes, "action"), json!(["remove", "edit", "edit", "edit"]));
}

#[test]
fn the_queue_and_priority_of_a_job_and_its_only_trigger_cover_all_its_runs() {
    let folder = Folder::new();
    let placed = |line: &str| {
        let said = folder.json(line);
        let (job, trigger) = (&said["job"], &said["trigger"]);
        json!([job["queue"], job["priority"], trigger["run_queue"], trigger["priority"]])
    };
    let add = "add a --schedule @yearly --handler noop --queue mail --priority 8";
    assert!(remarks(&folder, add).contains("queue mail is new"));
    assert_eq!(placed("show a"), json!(["mail", 8, "mail", 8]));
    assert!(folder.ok(&format!("{add} --replace")).starts_with("Unchanged"));
    for line in ["fire a", "fire --job a", "enqueue a"] {
        folder.ok(line);
    }
    assert_eq!(column(&folder.json("history a"), "queue"), json!(["mail", "mail", "mail"]));
    assert_eq!(placed("edit a --timeout 1m --schedule @daily"), json!(["mail", 8, "mail", 8]));
    assert_eq!(placed("edit a --queue bulk --priority 2"), json!(["bulk", 2, "bulk", 2]));
    for line in ["list", "list --jobs", "show a"] {
        assert!(folder.ok(line).contains("bulk"), "{line}");
    }

    // Once the job is shared, a trigger's name means that trigger alone.
    assert_eq!(
        placed("add b --job a --schedule @yearly --queue fast"),
        json!(["bulk", 2, "fast", 5])
    );
    assert!(remarks(&folder, "edit a --queue fast").contains("job a is still bulk"));
    assert_eq!(placed("edit b --queue none --priority 7"), json!(["bulk", 2, "bulk", 7]));
    assert!(remarks(&folder, "edit --job a --queue none --priority 3").contains("keep their own"));
    assert_eq!(placed("show b"), json!([null, 3, "default", 7]));
}

#[test]
fn a_key_keeps_or_replaces_the_run_that_waits_and_wait_prints_its_output() {
    let folder = Folder::new();
    folder.ok("add say --no-schedule -- sh -c 'echo $QUARTZITE_DATA'");
    let first = enqueue(&folder, r#"say --key k --delay 1h --data '{"n":1}'"#);
    let kept = folder.ok(r#"enqueue say --key ' k ' --data '{"n":2}'"#);
    assert!(kept.contains(&format!("firing {first}, due in ")), "{kept}");
    let timed = folder.json("enqueue say --at '2199-03-01 09:00' --tz Asia/Tokyo");
    assert_eq!(timed["due_time"], "2199-03-01T00:00:00Z");
    for (line, cause) in [
        ("enqueue nobody", "job nobody does not exist"),
        ("enqueue say --data '{'", "--data"),
        ("enqueue say --if-pending replace", "--key"),
        ("enqueue say --key k --if-pending drop", "keep"),
        ("enqueue say --key ''", "unique key"),
        ("enqueue say --at +1h --delay 1h", "--delay"),
    ] {
        folder.refuses(line, cause);
    }
    assert_eq!(folder.json("history").as_array().unwrap().len(), 2);

    let _daemon = folder.daemon("");
    let big = u128::MAX;
    let ended = folder.json(&format!(
        r#"enqueue say --key k --if-pending Replace --data '{{"n":{big}}}' --wait"#
    ));
    assert_eq!(ended["firing_id"], first);
    assert_eq!(ended["runs"][0]["output"], format!("{{\"n\":{big}}}\n"));
    folder.ok("add bad --no-schedule -- false");
    assert_eq!(folder.output("enqueue bad --wait").status.code(), Some(1));
}

/// `db` is the option that names the store, if it is not the folder's file.
fn a_limit_holds_work_back_and_the_commands_say_why(db: &str) {
    let folder = Folder::new();
    let ok = |line: &str| folder.ok(&format!("{db} {line}"));
    let json = |line: &str| folder.json(&format!("{db} {line}"));
    ok(&format!("add slow --no-schedule --queue mail {HELD}"));
    ok("queue set mail --max-running 1");
    let [going, next, unwanted] = [(); 3].map(|()| enqueue(&folder, &format!("slow {db}")));
    let _daemon = folder.daemon(db);
    folder.read("began");
    ok("add tick --at now --handler noop --queue mail");

    let full = "the queue mail is at its limit of 1 at once";
    for line in [&format!("show --run {next}"), "show --job slow", "show tick", "status"] {
        assert!(ok(line).contains(full), "{line}: {}", ok(line));
        assert_eq!(json(line)["waiting"][0]["why_not_running"]["kind"], "queue_full", "{line}");
    }
    assert_eq!(column(&json("status")["waiting"], "run_id"), json!([next, null]));
    let listed = &json("queue")[0];
    assert_eq!(["running_runs", "pending_runs", "due"].map(|name| &listed[name]), [1, 2, 3]);

    assert_eq!(json(&format!("cancel {unwanted}"))["result"], "cancelled");
    folder.refuses(&format!("{db} cancel {going}"), "is running");
    folder.refuses(&format!("{db} cancel 999999"), "does not exist");
    std::fs::write(folder.path("go"), "").unwrap();
    wait_for("the next run", || {
        (json(&format!("show --run {next}"))["outcome"] == "SUCCEEDED").then_some(())
    });
    let late = folder.output(&format!("{db} --json cancel {next}"));
    assert!(late.status.code() == Some(1) && text(&late.stdout).contains("too_late"), "{late:?}");
    assert_eq!(folder.read("began"), "\n\n");
}

#[test]
fn a_limit_holds_work_back_and_the_commands_say_why_on_sqlite() {
    a_limit_holds_work_back_and_the_commands_say_why("");
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn a_limit_holds_work_back_and_the_commands_say_why_on_postgres() {
    a_limit_holds_work_back_and_the_commands_say_why(&format!("--db {}", SHARED.new_database()));
}

#[test]
fn status_names_a_trigger_and_a_run_that_wait_behind_an_earlier_run() {
    let folder = Folder::new();
    folder.ok(&format!("add slow --no-schedule --concurrency per_job {HELD}"));
    let going = enqueue(&folder, "slow");
    let _daemon = folder.daemon("");
    folder.read("began");
    enqueue(&folder, "slow");
    folder.ok("add tick --job slow --at now");
    wait_for("both to be named", || {
        let status = folder.ok("status");
        (status.matches(&format!("may not overlap run {going}")).count() == 2).then_some(())
    });
}

#[test]
fn a_paused_queue_holds_its_enqueued_runs_and_its_name_stays_text() {
    let folder = Folder::new();
    let queue = "'m\u{1b}[2Jail'";
    folder.ok(&format!("add a --schedule @yearly --handler noop --queue {queue}"));
    folder.ok("add other --no-schedule --handler noop");
    assert!(folder.ok(&format!("pause --queue {queue} --reason outage")).contains("1 trigger"));
    assert_eq!(folder.json("queue list")[0]["pauses"][0]["reason"], "outage");
    let _daemon = folder.daemon("");
    assert!(remarks(&folder, "enqueue a").contains("outage"));
    folder.ok("enqueue other --wait");
    assert_eq!(folder.json("history a")[0]["outcome"], "PENDING");
    for line in ["queue", "show a", "list", "history", "status", "changes a", "changes --job a"] {
        let said = folder.ok(line);
        assert!(said.contains(r"m\u{1b}[2Jail") && !said.contains('\u{1b}'), "{line}: {said}");
    }
    folder.ok(&format!("resume --queue {queue}"));
    folder.run_of("a", Outcome::Succeeded);
}

#[test]
fn schedulers_take_only_their_queues_and_two_may_share_a_name() {
    let folder = Folder::new();
    folder.ok("add a --no-schedule --handler noop");
    let _named = folder.daemon("--queues 'mail, bulk,' --name web1");
    let left = enqueue(&folder, "a");
    let taken = folder.json("enqueue a --queue bulk --wait");
    assert!(taken["runs"][0]["instance"].as_str().unwrap().starts_with("web1"), "{taken}");
    let status = folder.output("status");
    assert_eq!(status.status.code(), Some(3));
    assert!(text(&status.stdout).contains(&format!("run {left} of a")), "{status:?}");
    assert!(text(&status.stdout).contains("takes the queue default"), "{status:?}");

    let _others = [folder.daemon("--queues DEFAULT"), folder.daemon("")];
    let (store, host) = (folder.store(), whoami::hostname().unwrap());
    wait_for("two schedulers with the host's name", || {
        let instances = store.instances().unwrap();
        (instances.iter().filter(|one| one.id.starts_with(&host)).count() == 2).then_some(())
    });
    wait_for("the run", || {
        (folder.json(&format!("show --run {left}"))["outcome"] == "SUCCEEDED").then_some(())
    });
}

/// Copies the folder's store through each of these places in turn.
fn copy_carries_queues_keys_and_enqueued_runs(places: &[&str]) {
    let folder = Folder::new();
    folder
        .ok("add say --schedule @yearly --queue mail --priority 7 -- sh -c 'echo $QUARTZITE_DATA'");
    folder.ok("add own --job say --schedule @yearly --queue other");
    folder.ok("queue set bulk --max-running 3 --rate 9/s");
    let keyed = enqueue(&folder, r#"say --key k --queue bulk --data '{"n":1}'"#);
    enqueue(&folder, "say --delay 1h");
    folder.ok("pause --queue bulk --reason moving");
    let mut from = "quartzite.db";
    for to in places {
        folder.ok(&format!("copy {from} {to}"));
        for line in ["queue", "list", "list --jobs", "history"] {
            assert_eq!(folder.json(&format!("--db {to} {line}")), folder.json(line), "{line}");
        }
        assert_eq!(enqueue(&folder, &format!("say --key k --db {to}")), keyed);
        from = to;
    }
    let _daemon = folder.daemon(&format!("--db {from}"));
    folder.ok(&format!("--db {from} resume --queue bulk"));
    let run = wait_for("the copied run", || {
        Some(folder.json(&format!("--db {from} show --run {keyed}")))
            .filter(|run| run["outcome"] == "SUCCEEDED")
    });
    assert_eq!([&run["queue"], &run["output"]], ["bulk", "{\"n\":1}\n"]);
}

#[test]
fn copy_carries_queues_keys_and_enqueued_runs_to_a_file() {
    copy_carries_queues_keys_and_enqueued_runs(&["other.db"]);
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn copy_carries_queues_keys_and_enqueued_runs_to_postgres_and_back() {
    copy_carries_queues_keys_and_enqueued_runs(&[&SHARED.new_database(), "back.db"]);
}

#[test]
fn pausing_a_trigger_and_removing_a_job_say_what_becomes_of_enqueued_runs() {
    let folder = Folder::new();
    folder.ok("add d --schedule @daily -- true");
    assert!(!remarks(&folder, "pause d").contains("not held"));
    enqueue(&folder, "d");
    let said = remarks(&folder, "pause d");
    assert!(said.contains("not held"), "{said}");
    folder.ok(said.split_once("To hold them: quartzite ").unwrap().1.lines().next().unwrap());
    assert_eq!(folder.json("resume --job d")["lifted"], 1);
    assert!(folder.ok("remove d").contains("pending runs were cancelled"));
    assert_eq!(folder.json("history")[0]["outcome"], "CANCELLED");
    folder.ok("add idle --no-schedule -- true");
    assert!(!folder.ok("remove idle").contains("cancelled"));
}

#[test]
fn none_names_no_queue_and_a_comma_is_refused() {
    let folder = Folder::new();
    folder.ok("add m --no-schedule --queue mail -- true");
    folder.ok("add plain --no-schedule --queue none -- true");
    for (line, queue) in [("m --queue None", "mail"), ("plain", "default")] {
        let run = enqueue(&folder, line);
        assert_eq!(folder.json(&format!("show --run {run}"))["queue"], queue);
    }
    for line in ["enqueue m --queue a,b", "edit m --queue a,b", "queue set a,b --rate 1/s"] {
        folder.refuses(line, "comma");
    }
}

#[test]
fn cancel_names_the_firing_of_a_retry_and_can_be_repeated() {
    let folder = Folder::new();
    folder.ok("add bad --no-schedule --retries 1 --retry-delay 1h -- false");
    let firing = enqueue(&folder, "bad");
    let _daemon = folder.daemon("");
    folder.run_of("bad", Outcome::Failed);
    let retry = folder.run_of("bad", Outcome::Pending).run_id;
    folder.refuses(&format!("cancel {retry}"), &format!("run {retry} belongs to firing {firing}"));
    for _ in 0..2 {
        assert!(folder.ok(&format!("cancel {firing}")).contains("Cancelled"));
    }
}

#[test]
fn a_program_refuses_data_that_would_replace_it() {
    let folder = Folder::new();
    folder.ok("add m --no-schedule -- true");
    for line in [r#"enqueue m --data '"a@b"'"#, "enqueue m --data [1]", "fire --job m --data 1"] {
        folder.refuses(line, "must be a JSON object");
    }
    folder.ok("add other --no-schedule --handler noop");
    folder.ok("enqueue other --data [1]");
    let _daemon = folder.daemon("");
    folder.ok("enqueue m --data null --wait");
}

#[test]
fn an_enqueue_with_a_key_reads_as_success_and_says_what_becomes_of_the_data() {
    let folder = Folder::new();
    folder.ok("add m --no-schedule -- true");
    for (rule, data) in [("keep", "keeps"), ("keep", "keeps"), ("replace", "replaced")] {
        let said = folder.ok(&format!("enqueue m --key u --if-pending {rule}"));
        assert!(said.contains("m is enqueued with the key u") && said.contains(data), "{said}");
    }
}
