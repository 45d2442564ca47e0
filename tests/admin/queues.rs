//! Queues over HTTP and on the pages.

use quartzite::{Enqueue, Job, Outcome, Queue, RunQuery, Trigger};
use serde_json::json;

use crate::support::{MARKUP, READ_TOKEN, Site, TOKEN, escaped};

#[test]
fn a_queue_is_paused_by_its_route_and_resumed_by_its_button() {
    let site = Site::new();
    let name = format!("a/b {MARKUP}");
    let job = Job::new("a").handler("pass").queue(&name);
    site.store.schedule(job, Trigger::new("a", "@yearly").unwrap()).unwrap();
    site.add("other", "pass");
    site.store.store_queue(Queue::new(&name).max_running(2).rate("5/s").unwrap()).unwrap();
    let route = format!("/api/queues/{}/pause", escaped(&name));
    assert_eq!(site.send_as(READ_TOKEN, "POST", &route, "").status, 403);
    site.post("/api/queues/mial/pause").assert_refused(404, "queue mial does not exist");
    let paused = site.send_as(TOKEN, "POST", &route, r#"{"reason": "outage"}"#).ok().json();
    assert_eq!(paused["changed"], 1);

    let firing = site.store.enqueue(Enqueue::new("a")).unwrap();
    let _scheduler = site.start();
    site.run("other", Outcome::Succeeded);
    let due = site.store.firing(firing).unwrap().unwrap().runs[0].due_time;
    let listed = site.send_as(READ_TOKEN, "GET", "/api/queues", "").ok().json();
    let expected = json!({
        "name": name, "max_running": 2, "rate": "5/s", "running_runs": 0, "pending_runs": 1,
        "due": 1, "oldest_due_time": due, "pauses": [paused["pause"]],
    });
    assert_eq!(listed["queues"][0], expected);
    assert_eq!(site.get("/api/changes?trigger=a").json()["changes"][0]["action"], "pause");
    for path in ["/overview", "/trigger?name=a", "/pauses", "/changes"] {
        let page = site.get(path).ok().text;
        assert!(page.contains("&lt;img src=x") && !page.contains("<img src=x"), "{path}");
    }

    let buttons = site.get("/pauses").attributes("data-post");
    let button = buttons.iter().find(|button| button.starts_with("api/queues/")).unwrap();
    assert_eq!(site.post(&format!("/{button}")).ok().json()["lifted"], 1);
    site.wait_for_run(RunQuery::new().firing(firing).outcome(Outcome::Succeeded));
}

#[test]
fn the_default_queue_is_paused_in_any_letter_case() {
    let site = Site::new();
    site.add("a", "pass");
    assert_eq!(site.post("/api/queues/DEFAULT/pause").ok().json()["pause"]["name"], "default");
    assert_eq!(site.get("/api/queues").json()["queues"][0]["pauses"][0]["scope"], "queue");
    assert_eq!(site.post("/api/queues/default/resume").ok().json()["changed"], 1);
}

#[test]
fn a_new_schedule_keeps_the_queue_and_the_priority() {
    let site = Site::new();
    let trigger = Trigger::new("a", "@yearly").unwrap().queue("own").priority(9);
    site.store.schedule(Job::new("a").queue("mail").priority(2), trigger).unwrap();
    let route = "/api/triggers/DEFAULT/a/schedule";
    let edited = site.send_as(TOKEN, "PUT", route, r#"{"schedule": "@daily"}"#).ok().json();
    let job = site.get("/api/jobs/DEFAULT/a").json();
    assert_eq!(
        json!([
            edited["schedule"],
            edited["queue"],
            edited["priority"],
            job["queue"],
            job["priority"]
        ]),
        json!(["@daily", "own", 9, "mail", 2])
    );
}
