//! The pages as the server sends them.

use std::collections::BTreeSet;

use axum::Router;
use quartzite::{Job, Outcome, Scope, Trigger};

use crate::support::{MARKUP, Site, TOKEN, escaped, send};

pub const AWKWARD_NAMES: [&str; 9] =
    ["a/b", ".", "..", "two words", "100%2F", "what?x=1&y#z", "a+b\\c", "夜間 🌙", MARKUP];

/// Follows every link from the overview, and gives each answer to `check`.
fn crawl(site: &Site, mut check: impl FnMut(&str, &str)) -> BTreeSet<String> {
    let mut seen = BTreeSet::new();
    let mut queue = vec!["overview".to_owned()];
    while let Some(link) = queue.pop() {
        if !link.starts_with('#') && seen.insert(link.clone()) {
            let page = site.get(&format!("/{link}"));
            assert_eq!(page.status, 200, "{link}");
            if page.header("content-type").starts_with("text/html") {
                check(&link, &page.text);
                queue.extend(page.attributes("href"));
            }
        }
    }
    seen
}

#[test]
fn markup_in_a_name_error_or_output_is_shown_as_text() {
    let site = Site::new();
    let job = Job::new((MARKUP, MARKUP)).handler("fail").description(MARKUP).data(&MARKUP).unwrap();
    site.store.schedule(job, Trigger::new((MARKUP, MARKUP), "@yearly").unwrap()).unwrap();
    site.add("no handler", MARKUP);
    site.add("faulty", "pass");
    let spoil =
        "UPDATE quartzite_triggers SET schedule = ?1, time_zone = ?1 WHERE trigger_name = 'faulty'";
    site.connect().execute(spoil, [MARKUP]).unwrap();
    site.store.pause(Scope::trigger_group(MARKUP)).unwrap();
    let _scheduler = site.start();
    let run = site.run((MARKUP, MARKUP), Outcome::Failed);

    let seen = crawl(&site, |link, page| assert!(!page.contains("<img src=x"), "{link}"));
    assert!(seen.contains(&format!("run?id={}", run.run_id)));
    let page = site.get(&format!("/run?id={}", run.run_id)).text;
    assert!(page.contains("error &lt;img src=x") && page.contains("output &lt;img src=x"));
    for path in ["/triggers?search=", "/triggers?state=", "/runs?since=", "/trigger?name="] {
        let page = site.get(&format!("{path}{}", escaped(MARKUP))).text;
        assert!(page.contains("&lt;img src=x") && !page.contains("<img src=x"), "{path}");
    }
}

#[test]
fn any_name_survives_its_link_and_its_buttons() {
    for name in AWKWARD_NAMES {
        let site = Site::new();
        site.add((name, name), "pass");
        let list = site.get("/triggers").ok();
        let link = list.attributes("href").into_iter().find(|link| link.starts_with("trigger?"));
        let page = site.get(&format!("/{}", link.unwrap())).ok();
        for button in page.attributes("data-post") {
            site.post(&format!("/{button}")).ok();
        }
        assert!(site.state((name, name)).is_paused(), "{name}");
        assert_eq!(site.wait_for_run(Default::default()).trigger, Some((name, name).into()));
        let stored = site.get(&format!("/api/triggers/{0}/{0}", escaped(name))).ok().json();
        assert_eq!(stored["key"]["name"], name);
    }
}

#[test]
fn an_empty_store_says_what_to_do_next() {
    let site = Site::new();
    let mut text = String::new();
    crawl(&site, |_, page| text.push_str(page));
    for advice in ["No scheduler is running", "No triggers yet", "No jobs yet", "No runs yet"] {
        assert!(text.contains(advice), "{advice}");
    }
}

#[test]
fn the_overview_counts_outcomes_and_names_what_needs_attention() {
    let site = Site::new();
    site.add("good", "pass");
    site.add("bad", "fail");
    let _scheduler = site.start();
    site.run("good", Outcome::Succeeded);
    site.run("good", Outcome::Succeeded);
    site.run("bad", Outcome::Failed);
    let page = site.get("/overview").text;
    assert!(page.contains("All is well"));
    assert_eq!(page.matches("2 runs succeeded and 1 failed").count(), 2);

    site.add("orphan", "absent");
    let trouble = "UPDATE quartzite_triggers SET next_fire_time = 1e12 WHERE trigger_name = 'orphan';
                   UPDATE quartzite_triggers SET schedule = '0 25 * * *' WHERE trigger_name = 'good'";
    site.connect().execute_batch(trouble).unwrap();
    crate::support::wait_for("all three troubles", || {
        let page = site.get("/overview").text;
        let troubles = ["<code>absent</code>", "1 overdue trigger", "hour 25 is out of range"];
        troubles.iter().all(|trouble| page.contains(trouble)).then_some(())
    });
}

#[test]
fn the_pages_work_under_any_mount_path() {
    type Mount = fn(Router) -> Router;
    let mounts: [(&str, &[&str], Mount); 5] = [
        ("", &["/"], |admin| admin),
        ("/a/b", &["", "/"], |admin| Router::new().nest_service("/a/b", admin)),
        ("/ops", &[""], |admin| Router::new().nest("/ops", admin)),
        ("/ops", &["/"], |admin| Router::new().nest("/ops/", admin)),
        ("/for/acme", &[""], |admin| Router::new().nest("/for/{tenant}", admin)),
    ];
    for (path, endings, mount) in mounts {
        let site = Site::mounted(path, mount);
        site.add("t", "pass");
        for ending in endings {
            let start = format!("{}{ending}", site.base);
            let redirect = send("GET", &start, &[], "");
            let folder = start.rsplit_once('/').unwrap().0;
            let target =
                format!("{folder}/{}", redirect.header("location").trim_start_matches("./"));
            assert_eq!(target, format!("{}/overview", site.base));
        }
        assert!(crawl(&site, |_, _| ()).iter().all(|link| !link.starts_with('/')));
        site.post("/api/triggers/DEFAULT/t/pause").ok();
        site.post("/api/resume-all").ok();
        site.get("/api/none").assert_refused(404, "does not exist");
        assert_eq!(site.send("GET", "/overview", &[], "").status, 401);
        assert_eq!(site.sign_in(TOKEN).status, 303);
    }
}
