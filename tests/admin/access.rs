//! Who gets in, and what they may see and do.

use quartzite::{Job, RunId, Trigger, TriggerState};
use serde_json::json;

use crate::openapi::{Operation, operations};
use crate::support::{READ_TOKEN, Site, TOKEN, escaped};

const PAUSE: &str = "/api/triggers/g/n/pause";

/// A site with the trigger `g.n` and one pending run, and the address of every page.
fn site() -> (Site, RunId, Vec<String>) {
    let site = Site::new();
    site.add(("g", "n"), "secret-handler");
    site.store.fire_trigger(("g", "n")).unwrap();
    let run = site.wait_for_run(Default::default()).run_id;
    let pages = ["/overview", "/triggers", "/trigger?group=g&name=n", "/jobs", "/runs"];
    let pages = pages.into_iter().map(String::from).chain([format!("/run?id={run}")]).collect();
    (site, run, pages)
}

#[test]
fn without_the_token_every_route_but_the_health_check_is_closed() {
    let (site, run, pages) = site();
    let before = site.snapshot();
    let almost = format!("Bearer {}", &TOKEN[..TOKEN.len() - 1]);
    let cookie_name = site.sign_in(TOKEN).cookie().split('=').next().unwrap().to_owned();
    let (token_as_cookie, empty_cookie) =
        (format!("{cookie_name}={TOKEN}"), format!("{cookie_name}="));
    let attempts = [
        ("accept", "*/*"),
        ("authorization", "Bearer "),
        ("authorization", &almost),
        ("authorization", TOKEN),
        ("cookie", &token_as_cookie),
        ("cookie", &empty_cookie),
    ];
    for header in attempts {
        for Operation { method, path, body, .. } in operations(&site, run) {
            let reply = site.send(&method, &path, &[header], &body);
            match path.as_str() {
                "/healthz" => assert_eq!(reply.ok().text, "ok\n"),
                _ => reply.assert_refused(401, "token"),
            }
        }
        for path in pages.iter().map(String::as_str).chain(["/assets/admin.js", "/no/such/page"]) {
            let reply = site.send("GET", path, &[header], "");
            assert_eq!((reply.status, reply.header("www-authenticate")), (401, "Bearer"), "{path}");
            assert!(reply.text.contains("Sign in") && !reply.text.contains("secret-handler"));
        }
    }
    assert_eq!(site.snapshot(), before);
}

#[test]
fn the_read_only_token_reads_every_route_and_changes_nothing() {
    let (site, run, pages) = site();
    let before = site.snapshot();
    let (bearer, cookie) = (format!("Bearer {READ_TOKEN}"), site.sign_in(READ_TOKEN).cookie());
    for header in [("authorization", bearer.as_str()), ("cookie", &cookie)] {
        for Operation { method, path, body, .. } in operations(&site, run) {
            let reply = site.send(&method, &path, &[header], &body);
            match method.as_str() {
                "GET" => drop(reply.ok()),
                _ => reply.assert_refused(403, "read-only"),
            }
        }
        for path in &pages {
            let page = site.send("GET", path, &[header], "").ok();
            assert!(page.attributes("data-post").is_empty(), "{path} offers a change");
        }
    }
    assert_eq!(site.snapshot(), before);
}

#[test]
fn a_reader_sees_no_job_data_and_nobody_sees_the_values_of_env() {
    let (site, run, pages) = site();
    let data = json!({ "argv": ["private-argument"], "env": { "KEY": "private-value" } });
    site.store.edit_job(("g", "n"), |job| job.data = Some(data.to_string())).unwrap();
    site.store.edit_trigger(("g", "n"), |trigger| trigger.data = Some(data.to_string())).unwrap();
    let reads = operations(&site, run).into_iter().filter(|operation| operation.method == "GET");
    for path in reads.map(|operation| operation.path).chain(pages) {
        assert!(
            !site.send_as(READ_TOKEN, "GET", &path, "").ok().text.contains("private"),
            "{path}"
        );
        assert!(!site.get(&path).ok().text.contains("private-value"), "{path}");
    }
    let masked = json!({ "argv": ["private-argument"], "env": { "KEY": "(hidden)" } });
    assert_eq!(site.get("/api/jobs/g/n").json()["data"], masked);
    assert_eq!(site.get("/api/triggers/g/n").json()["data"], masked);
}

#[test]
fn no_route_takes_data_a_handler_or_a_job() {
    let (site, run, _) = site();
    site.store.schedule(Job::new("other"), Trigger::new("other", "@yearly").unwrap()).unwrap();
    let before = site.snapshot();
    let changes = operations(&site, run).into_iter().filter(|operation| operation.method != "GET");
    for Operation { method, path, body, .. } in changes {
        for field in ["data", "job_data", "argv", "handler", "job"] {
            let mut with_field: serde_json::Value = serde_json::from_str(&body).unwrap();
            with_field[field] = json!("other");
            site.send_as(TOKEN, &method, &path, &with_field.to_string()).assert_refused(400, field);
            let in_query = site.send_as(TOKEN, &method, &format!("{path}?{field}=other"), &body);
            in_query.assert_refused(400, "query string");
        }
    }
    assert_eq!(site.snapshot(), before);
}

#[test]
fn a_form_posted_from_another_site_is_refused() {
    let (site, ..) = site();
    let cookie = site.sign_in(TOKEN).cookie();
    let foreign = [
        ("origin", "https://other.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ];
    for header in foreign {
        let headers = [("cookie", cookie.as_str()), header];
        site.send("POST", PAUSE, &headers, "").assert_refused(403, "another site");
        assert_eq!(site.send("POST", "/sign-out", &headers, "").status, 403);
        assert_eq!(site.send("POST", "/sign-in", &[header], &format!("token={TOKEN}")).status, 403);
    }
    assert_eq!(site.state(("g", "n")), TriggerState::Waiting);
    site.send("POST", PAUSE, &[("cookie", &cookie), ("origin", &site.origin)], "").ok();
    assert_eq!(site.state(("g", "n")), TriggerState::Paused);
}

#[test]
fn a_session_is_not_the_token_and_ends_at_sign_out() {
    let site = Site::new();
    let wrong = site.sign_in("guess");
    assert_eq!((wrong.status, wrong.header("set-cookie")), (401, ""));

    let reply = site.sign_in(&format!("+{READ_TOKEN}%0A"));
    let set_cookie = reply.header("set-cookie");
    assert!(set_cookie.ends_with("; HttpOnly; SameSite=Lax") && !set_cookie.contains(READ_TOKEN));
    let cookies = format!("theirs=1; {}", reply.cookie());
    let headers = [("cookie", cookies.as_str())];
    site.send("GET", "/overview", &headers, "").ok();
    assert_eq!(site.send("POST", "/sign-out", &headers, "").status, 303);
    assert_eq!(site.send("GET", "/overview", &headers, "").status, 401);
}

#[test]
fn a_session_opened_over_https_has_a_secure_cookie() {
    let headers = [("origin", "https://ops.example"), ("sec-fetch-site", "same-origin")];
    let reply = Site::new().send("POST", "/sign-in", &headers, &format!("token={TOKEN}"));
    assert!(reply.header("set-cookie").ends_with("; Secure"));
}

#[test]
fn two_ports_of_one_host_keep_their_own_sessions() {
    let sites = [Site::new(), Site::new()];
    let [one, two] = sites.each_ref().map(|site| site.sign_in(TOKEN).cookie());
    assert_ne!(one.split('=').next(), two.split('=').next());
    let both = format!("{one}; {two}");
    sites[0].send("POST", "/sign-out", &[("cookie", &both)], "");
    assert_eq!(sites[0].send("GET", "/overview", &[("cookie", &both)], "").status, 401);
    sites[1].send("GET", "/overview", &[("cookie", &both)], "").ok();
}

#[test]
fn signing_in_returns_to_the_page_that_was_wanted_and_never_leaves_the_site() {
    let site = Site::new();
    let form = site.send("GET", "/runs?outcome=failed&since=2h", &[], "");
    assert_eq!(form.attributes("value"), ["runs?outcome=failed&since=2h"]);
    let after = |next: &str| {
        let reply = site.sign_in(&format!("{TOKEN}&next={}", escaped(next)));
        reply.header("location").to_owned()
    };
    assert_eq!(after("runs?outcome=failed"), "runs?outcome=failed");
    for next in ["https://other.example", "//other.example", "runs?\r\nx-header: 1", "../x", ""] {
        assert_eq!(after(next), "overview");
    }
}

#[test]
fn every_answer_carries_the_content_security_policy() {
    let site = Site::new();
    for reply in [site.get("/overview"), site.get("/api/none"), site.send("GET", "/runs", &[], "")]
    {
        let policy = reply.header("content-security-policy");
        assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
        assert_eq!(reply.header("cache-control"), "no-store");
    }
}
