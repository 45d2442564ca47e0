//! Pauses that stack, and the record of changes, over HTTP and on the pages.

use quartzite::{Job, Pause, Scope, Trigger};
use serde_json::{Value, json};

use crate::support::{DEPLOY_TOKEN, MARKUP, READ_TOKEN, Reply, Site, TOKEN};

fn post(site: &Site, route: &str, body: Value) -> Reply {
    site.send_as(TOKEN, "POST", &format!("/api/{route}"), &body.to_string())
}

fn column(rows: &Value, field: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn a_resume_lifts_one_pause_and_lists_the_rest_until_it_is_forced() {
    let site = Site::new();
    site.add("buggy", "pass");
    site.add("fine", "pass");
    let terms = json!({ "reason": "bug", "until": "2199-03-01 09:00", "time_zone": "Asia/Tokyo" });
    let paused = post(&site, "triggers/DEFAULT/buggy/pause", terms).ok().json();
    assert_eq!(paused["pause"]["until_time"], "2199-03-01T00:00:00Z");
    post(&site, "pause-all", json!({ "for": "1h", "until": " " })).ok();
    let listed = site.get("/api/pauses").ok().json();
    assert_eq!(column(&listed["pauses"], "scope"), json!(["all", "trigger"]));
    assert_eq!(site.get("/api/pauses?limit=1").json()["more"], true);

    let both = json!({ "triggers": [{ "name": "fine" }, { "name": "fine" }] });
    let held = post(&site, "triggers/resume", both).ok().json();
    assert_eq!(held["message"], "Resumed 0 of 1 selected. 1 trigger is still paused.");
    site.connect().execute("UPDATE quartzite_triggers SET next_fire_time = 1000", []).unwrap();
    let resumed = site.post("/api/resume-all").ok().json();
    assert_eq!(["changed", "run_at_once", "still_paused"].map(|name| &resumed[name]), [1, 1, 1]);
    assert_eq!(resumed["pauses"], json!([paused["pause"]]));
    let forced = post(&site, "resume-all", json!({ "force": true, "skip_missed": true })).json();
    assert_eq!(["changed", "still_paused"].map(|name| &forced[name]), [1, 0]);
    assert_eq!(forced["run_at_once"], 0);
}

#[test]
fn bad_terms_are_refused_and_pause_nothing() {
    let site = Site::new();
    site.add("a", "pass");
    let before = site.snapshot();
    for (body, cause) in [
        (json!({ "for": "soon" }), "for is"),
        (json!({ "until": "-1h" }), "not in the future"),
        (json!({ "for": "1h", "until": "+2h" }), "not both"),
        (json!({ "reason": "x".repeat(1001) }), "reason"),
        (json!({ "force": true }), "unknown field"),
        (json!({ "triggers": [{ "name": "a" }] }), "unknown field"),
    ] {
        post(&site, "pause-all", body).assert_refused(400, cause);
    }
    assert_eq!(site.snapshot(), before);
}

#[test]
fn changes_are_recorded_under_the_name_of_the_token_or_of_its_session() {
    let site = Site::new();
    site.add(("g", "a"), "pass");
    site.add("other", "pass");
    site.post("/api/triggers/DEFAULT/other/pause").ok();
    site.post("/api/trigger-groups/g/pause").ok();
    site.send_as(DEPLOY_TOKEN, "POST", "/api/triggers/g/a/fire", "").ok();
    let cookie = site.sign_in(DEPLOY_TOKEN).cookie();
    site.send(
        "PUT",
        "/api/triggers/g/a/schedule",
        &[("cookie", &cookie)],
        r#"{"schedule":"@daily"}"#,
    )
    .ok();

    let changes =
        &site.send_as(READ_TOKEN, "GET", "/api/changes?trigger=g.a", "").json()["changes"];
    assert_eq!(column(changes, "action"), json!(["edit", "fire", "pause"]));
    assert_eq!(column(changes, "actor"), json!(["deploy", "deploy", "admin"]));
    assert_eq!(column(changes, "source"), json!(["http", "http", "http"]));
    let next = site.get("/api/changes?limit=3").json()["next"].as_str().unwrap().to_owned();
    let last = site.get(&format!("/api/changes{next}")).json();
    assert_eq!(column(&last["changes"], "subject"), json!(["trigger other"]));
    site.get("/api/changes?trigger=nobody").assert_refused(404, "does not exist");
}

#[test]
fn a_triggers_page_has_a_button_for_each_pause_that_holds_it_and_reasons_stay_text() {
    let site = Site::new();
    site.add(("g", "a"), "pass");
    for scope in [Scope::Job(("g", "a").into()), Scope::trigger_group("g")] {
        site.store.acting_as(MARKUP).pause(Pause::new(scope).reason(MARKUP)).unwrap();
    }
    let trigger = "/trigger?group=g&name=a";
    for path in ["/overview", "/triggers", trigger, "/pauses", "/changes"] {
        let page = site.get(path).ok().text;
        assert!(page.contains("&lt;img src=x") && !page.contains("<img src=x"), "{path}");
        assert!(site.send_as(READ_TOKEN, "GET", path, "").ok().attributes("data-post").is_empty());
    }
    let mut buttons = site.get(trigger).attributes("data-post");
    buttons.retain(|button| button.ends_with("/resume"));
    assert_eq!(buttons.len(), 2, "{buttons:?}");
    for button in buttons {
        assert!(site.state(("g", "a")).is_paused());
        assert_eq!(site.post(&format!("/{button}")).json()["lifted"], 1);
    }
    assert!(!site.state(("g", "a")).is_paused());
}

#[test]
fn a_number_of_128_bits_in_job_data_is_shown_with_every_digit() {
    let site = Site::new();
    let job = Job::new("a").data(&[u128::MAX]).unwrap();
    site.store.schedule(job, Trigger::new("a", "@yearly").unwrap()).unwrap();
    for path in ["/api/jobs/DEFAULT/a", "/trigger?name=a"] {
        assert!(site.get(path).ok().text.contains(&u128::MAX.to_string()), "{path}");
    }
}
