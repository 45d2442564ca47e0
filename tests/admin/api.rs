//! What the API's routes do to the store.

use quartzite::{FiringId, Job, Outcome, RunQuery, Scope, Trigger, TriggerState};
use serde_json::{Value, json};

use crate::support::{Site, TOKEN, wait_for};

/// The names in a list of `triggers` or `jobs`.
fn names(page: &Value, list: &str) -> Vec<String> {
    let name = |row: &Value| row["key"]["name"].as_str().unwrap().to_owned();
    page[list].as_array().unwrap().iter().map(name).collect()
}

#[test]
fn each_scope_pauses_and_resumes_just_its_own_triggers() {
    let site = Site::new();
    let keys = [("a", "one"), ("a", "two"), ("b", "three")];
    keys.iter().for_each(|&key| site.add(key, "pass"));
    let paused = || keys.map(|key| site.state(key).is_paused());
    for (route, expected) in [
        ("triggers/a/one/VERB", [true, false, false]),
        ("jobs/a/two/VERB", [false, true, false]),
        ("trigger-groups/a/VERB", [true, true, false]),
        ("job-groups/b/VERB", [false, false, true]),
        ("VERB-all", [true; 3]),
    ] {
        let call = |verb| {
            site.post(&format!("/api/{}", route.replace("VERB", verb))).ok().json()["changed"]
                .clone()
        };
        let changed = json!(expected.iter().filter(|&&paused| paused).count());
        assert_eq!((call("pause"), paused()), (changed.clone(), expected), "{route}");
        assert_eq!(call("pause"), 0);
        assert_eq!((call("resume"), paused()), (changed, [false; 3]), "{route}");
    }
}

#[test]
fn a_selection_is_paused_whole_or_not_at_all() {
    let site = Site::new();
    site.add("one", "pass");
    site.add(("g", "two"), "pass");
    let pause = |second: &str| {
        let body = json!({ "triggers": [{ "name": "one" }, { "group": "g", "name": second }] });
        site.send_as(TOKEN, "POST", "/api/triggers/pause", &body.to_string())
    };
    pause("gone").assert_refused(404, "trigger g.gone does not exist");
    assert_eq!(site.state("one"), TriggerState::Waiting);
    assert_eq!(pause("two").json()["changed"], 2);
    assert!(site.state("one").is_paused() && site.state(("g", "two")).is_paused());
}

#[test]
fn following_next_visits_every_row_once() {
    let site = Site::new();
    let all: Vec<_> = (0..7).map(|n| format!("n{n} & more")).collect();
    for (index, name) in all.iter().enumerate() {
        site.add((format!("group {}", index / 3), name), "pass");
        site.store.fire_trigger((format!("group {}", index / 3), name)).unwrap();
    }
    for list in ["triggers", "jobs", "runs"] {
        let (mut seen, mut next) = (Vec::new(), Some("?limit=2".to_owned()));
        while let Some(query) = next {
            let page = site.get(&format!("/api/{list}{query}")).ok().json();
            let key = if list == "runs" { "job" } else { "key" };
            seen.extend(page[list].as_array().unwrap().iter().map(|row| row[key]["name"].clone()));
            next = page["next"].as_str().map(String::from);
        }
        if list == "runs" {
            seen.reverse();
        }
        assert_eq!(seen, all, "{list}");
    }
}

#[test]
fn triggers_are_filtered_by_search_group_state_and_job() {
    let site = Site::new();
    [("a", "100%"), ("a", "late"), ("b.c", "d.e")].iter().for_each(|&key| site.add(key, "pass"));
    site.store.pause_trigger(("b.c", "d.e")).unwrap();
    let late = "UPDATE quartzite_triggers SET next_fire_time = 1e12 WHERE trigger_name = 'late'";
    site.connect().execute(late, []).unwrap();
    let found = |query| names(&site.get(&format!("/api/triggers?{query}")).ok().json(), "triggers");
    assert_eq!(found("search=%25"), ["100%"]);
    assert_eq!(found("search=+LATE+"), ["late"]);
    assert_eq!(found("group=a&state="), ["100%", "late"]);
    assert_eq!(found("state=+Paused"), ["d.e"]);
    assert_eq!(found("state=overdue"), ["late"]);
    assert_eq!(found("job=b.c.d.e"), ["d.e"]);
    assert_eq!(found("job_group=b.c"), ["d.e"]);
    assert_eq!(names(&site.get("/api/jobs?group=b.c").json(), "jobs"), ["d.e"]);
}

#[test]
fn runs_are_filtered_by_job_trigger_outcome_and_firing() {
    let site = Site::new();
    site.add(("g", "good"), "pass");
    site.add("bad", "fail");
    let _scheduler = site.start();
    let good = site.run(("g", "good"), Outcome::Succeeded);
    let bad = site.run("bad", Outcome::Failed);
    let found = |query: &str| site.get(&format!("/api/runs?{query}")).ok().json()["runs"].clone();
    assert_eq!(found(""), json!([bad, good]));
    assert_eq!(found("job=g.good"), json!([good]));
    assert_eq!(found("trigger=bad"), json!([bad]));
    assert_eq!(found("outcome=failed"), json!([bad]));
    assert_eq!(found(&format!("firing={}", good.firing_id)), json!([good]));
    site.store.remove_job(("g", "good")).unwrap();
    assert_eq!(found("job_group=g&job=good"), json!([good]));
}

#[test]
fn a_saved_schedule_gives_the_previewed_times_and_keeps_the_pause() {
    let site = Site::new();
    site.store.store_calendar("weekends", "SAT,SUN".parse().unwrap()).unwrap();
    let trigger = Trigger::new("t", "@daily").unwrap().calendar("weekends");
    let trigger = trigger.start_time("2100-01-01T00:00:00Z".parse().unwrap());
    site.store.schedule(Job::new("t"), trigger).unwrap();
    site.store.pause_trigger("t").unwrap();

    let query = "schedule=30++18+*+*+*&time_zone=asia/tokyo";
    let preview = site.get(&format!("/api/triggers/DEFAULT/t/preview?{query}")).ok().json();
    assert_eq!(preview["times"][0], "2100-01-01T18:30:00+09:00");
    assert_eq!(preview["times"][1], "2100-01-04T18:30:00+09:00");

    let edit = json!({ "schedule": "30  18 * * *", "time_zone": "asia/tokyo" }).to_string();
    let saved = site.send_as(TOKEN, "PUT", "/api/triggers/DEFAULT/t/schedule", &edit).ok().json();
    assert_eq!((&saved["time_zone"], &saved["state"]), (&json!("Asia/Tokyo"), &json!("PAUSED")));
    let previewed: Vec<quartzite::chrono::DateTime<quartzite::chrono::Utc>> =
        serde_json::from_value(preview["times"].clone()).unwrap();
    assert_eq!(site.store.upcoming("t", 5).unwrap(), previewed);
}

#[test]
fn a_blocked_trigger_names_the_run_that_it_waits_for_until_that_is_interrupted() {
    let site = Site::new();
    let job = Job::new("sync").handler("wait").concurrency(quartzite::Concurrency::PerJob);
    for name in ["first", "second"] {
        site.store.schedule(job.clone(), Trigger::new(name, "0 0 0 1 1 ? 2199").unwrap()).unwrap();
    }
    let _scheduler = site.start();
    let run = site.run("first", Outcome::Running);
    let second = site.get("/api/triggers/DEFAULT/second").json();
    assert_eq!((&second["state"], &second["blocked_by"]), (&json!("BLOCKED"), &json!([run])));
    assert!(site.get("/trigger?name=second").text.contains(&format!(">run {}<", run.run_id)));

    let interrupt = format!("/api/runs/{}/interrupt", run.run_id);
    site.post(&interrupt).ok();
    site.wait_for_run(RunQuery::new().outcome(Outcome::Cancelled));
    assert_eq!(site.get("/api/triggers/DEFAULT/second").json()["blocked_by"], json!([]));
    site.post(&interrupt).assert_refused(409, "not pending or running");
}

#[test]
fn running_again_fires_the_same_trigger_and_is_refused_once_that_is_gone() {
    let site = Site::new();
    site.add("t", "fail");
    let _scheduler = site.start();
    let first = site.run("t", Outcome::Failed);
    let rerun = format!("/api/runs/{}/rerun", first.run_id);
    let firing = FiringId(site.post(&rerun).ok().json()["firing_id"].as_i64().unwrap());
    let second = site.wait_for_run(RunQuery::new().firing(firing).outcome(Outcome::Failed));
    assert!(second.run_id != first.run_id && second.trigger == first.trigger);
    site.store.remove_trigger("t").unwrap();
    site.post(&rerun).assert_refused(409, "has been removed");
}

#[test]
fn metrics_count_states_and_outcomes_and_keep_a_label_on_its_line() {
    let site = Site::new();
    site.add("bad", "fail");
    site.add("odd", "a\"} 1\nforged\\");
    site.store.pause(Scope::Trigger("bad".into())).unwrap();
    let _scheduler = site.start();
    site.run("bad", Outcome::Failed);
    site.run("bad", Outcome::Failed);
    let metrics = site.get("/metrics").ok().text;
    for line in [
        r#"quartzite_triggers{state="PAUSED"} 1"#,
        r#"quartzite_runs_total{outcome="FAILED"} 2"#,
        r#"quartzite_runs_total{outcome="SUCCEEDED"} 0"#,
        r#"quartzite_handler_missing{handler="a\"} 1\nforged\\"} 1"#,
        "quartzite_instances 1",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in\n{metrics}");
    }
}

#[test]
fn reads_go_on_while_changes_wait_for_a_locked_database() {
    let site = Site::new();
    site.add("t", "pass");
    let lock = site.connect();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    let pause = "/api/triggers/DEFAULT/t/pause";
    std::thread::scope(|scope| {
        let change = scope.spawn(|| site.post(pause));
        wait_for("the change to give up", || {
            site.get("/triggers").ok();
            site.get("/healthz").ok();
            change.is_finished().then_some(())
        });
        change.join().unwrap().assert_refused(503, "locked");
    });
    lock.execute_batch("ROLLBACK").unwrap();
    assert_eq!(site.post(pause).json()["changed"], 1);
}

#[test]
fn the_health_check_fails_without_saying_why_when_the_store_cannot_be_read() {
    let site = Site::new();
    site.connect().execute_batch("DROP TABLE quartzite_jobs").unwrap();
    let reply = site.send("GET", "/healthz", &[], "");
    assert_eq!((reply.status, reply.text.as_str()), (503, "unavailable\n"));
}

#[test]
fn a_mistyped_group_is_not_paused() {
    let site = Site::new();
    site.add(("billing", "one"), "pass");
    let before = site.snapshot();
    for route in
        ["trigger-groups/biling/pause", "job-groups/biling/pause", "trigger-groups/biling/resume"]
    {
        site.post(&format!("/api/{route}")).assert_refused(404, "group biling does not exist");
    }
    assert_eq!(site.snapshot(), before);
}

#[test]
fn the_preview_shows_a_once_that_would_fire_at_once() {
    let site = Site::new();
    site.add("one", "pass");
    let preview = site.get("/api/triggers/DEFAULT/one/preview?schedule=Once").ok().json();
    assert_eq!(preview["times"].as_array().unwrap().len(), 1);
}

#[test]
fn runs_are_found_by_their_day_and_after_their_job_is_gone() {
    let site = Site::new();
    site.add("one", "pass");
    let scheduler = site.start();
    let day = site.run("one", Outcome::Succeeded).started_time.unwrap().date_naive();
    scheduler.remove_job("one").unwrap();
    let runs = site.get(&format!("/api/runs?job=one&since={day}&until={day}")).ok().json();
    assert!(runs.to_string().contains("SUCCEEDED"), "{runs}");
}

#[test]
fn a_zone_abbreviation_is_refused_unless_the_trigger_has_it_already() {
    let site = Site::new();
    let zone = quartzite::Zone::from_stored("EST").unwrap();
    let trigger = Trigger::new("t", "@daily").unwrap().time_zone(zone).unwrap();
    site.store.schedule(Job::new("t"), trigger).unwrap();
    let save = |zone: &str| {
        let edit = json!({ "schedule": "0 9 * * *", "time_zone": zone }).to_string();
        site.send_as(TOKEN, "PUT", "/api/triggers/DEFAULT/t/schedule", &edit)
    };
    save("MST").assert_refused(400, "America/Denver");
    assert_eq!(save("EST").ok().json()["time_zone"], "EST");
    assert!(site.store.upcoming("t", 1).unwrap()[0].to_string().ends_with("14:00:00 UTC"));
}

#[test]
fn the_trigger_page_and_the_preview_say_the_schedule_in_words() {
    let site = Site::new();
    site.store.schedule(Job::new("t"), Trigger::new("t", "0 0 9 ? * 1-5").unwrap()).unwrap();
    assert!(
        site.get("/trigger?group=DEFAULT&name=t").ok().text.contains("09:00, Sunday to Thursday")
    );
    let preview = site.get("/api/triggers/DEFAULT/t/preview?schedule=hourly").ok().json();
    assert_eq!(preview["description"], "every hour");
}
