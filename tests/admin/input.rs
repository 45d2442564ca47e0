//! Input that is wrong, too large, or merely untidy.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::support::{Site, TOKEN, escaped};

#[test]
fn a_bad_request_is_answered_in_json_with_its_cause() {
    let site = Site::new();
    site.add("t", "pass");
    for (path, status, cause) in [
        ("/api/triggers?limit=501", 400, "1 to 500"),
        ("/api/triggers?limit=0", 400, "1 to 500"),
        ("/api/jobs?limit=-1", 400, "whole number"),
        ("/api/triggers?state=asleep", 400, "PAUSED"),
        ("/api/triggers?stat=paused", 400, "unknown field `stat`"),
        ("/api/triggers/DEFAULT/none", 404, "trigger none does not exist"),
        ("/api/triggers/DEFAULT/%FF", 400, "UTF-8"),
        ("/api/triggers/DEFAULT/t/preview", 400, "schedule"),
        ("/api/triggers/DEFAULT/t/preview?schedule=0+25+*+*+*", 400, "hour 25"),
        ("/api/triggers/DEFAULT/t/pause", 405, "does not take GET"),
        ("/api/runs?job=T", 404, "letter case"),
        ("/api/runs?job_group=g", 400, "needs a job"),
        ("/api/runs?outcome=won", 400, "SUCCEEDED"),
        ("/api/runs?since=01/02/03", 400, "day or the month"),
        ("/api/runs?since=2027-02-30", 400, "no date 2027-02-30"),
        ("/api/runs?until=99999999999999d", 400, "1,000 years"),
        ("/api/runs?since=2027-03-01+09:00:00+17:00", 400, "%2B"),
        ("/api/runs?until=+10m", 400, "%2B"),
        ("/api/runs?until=soon", 400, "not a time"),
        ("/api/runs?since=1h&until=2h", 400, "later than"),
        ("/api/runs/seven", 400, "seven"),
        ("/api/runs/9223372036854775807", 404, "does not exist"),
        ("/api/nothing", 404, "/api/nothing"),
        (&format!("/api/triggers?search={}", "x".repeat(20_000)), 414, "16 KiB"),
    ] {
        site.get(path).assert_refused(status, cause);
    }
    site.post("/api/runs/7/interrupt").assert_refused(404, "run 7 does not exist");
    site.post("/api/jobs/g/none/fire").assert_refused(404, "job g.none does not exist");
}

#[test]
fn a_bad_edit_changes_nothing() {
    let site = Site::new();
    site.add("t", "pass");
    let before = site.snapshot();
    for (body, cause) in [
        (r#"{"schedule": "0 25 * * *"}"#, "hour 25"),
        (r#"{"schedule": "@daily", "time_zone": "Mars/Olympus"}"#, "Mars/Olympus"),
        (r#"{"schedule": "0 0 0 1 1 ? 1999"}"#, "trigger t"),
        (r#"{"schedule": 5}"#, "schedule"),
        (r#"{"schedule": "@daily""#, "EOF"),
        ("schedule=@daily", "JSON object"),
        ("", "schedule"),
    ] {
        let reply = site.send_as(TOKEN, "PUT", "/api/triggers/DEFAULT/t/schedule", body);
        reply.assert_refused(400, cause);
    }
    let many = json!({ "triggers": vec![json!({ "name": "t" }); 501] }).to_string();
    site.send_as(TOKEN, "POST", "/api/triggers/pause", &many).assert_refused(400, "limit is 500");
    assert_eq!(site.snapshot(), before);
}

#[test]
fn a_body_past_the_limit_is_refused_before_it_has_ended() {
    let site = Site::new();
    let size = (256 << 10) + 1;
    let announced = "Content-Length: 1000000000\r\n\r\n".to_owned();
    let chunked = format!("Transfer-Encoding: chunked\r\n\r\n{size:x}\r\n{}", " ".repeat(size));
    for path in ["sign-in", "api/pause-all"] {
        for rest in [&announced, &chunked] {
            let mut stream = TcpStream::connect(site.origin.trim_start_matches("http://")).unwrap();
            let head = format!("POST /ops/{path} HTTP/1.1\r\nAuthorization: Bearer {TOKEN}\r\n");
            stream.write_all(format!("{head}Host: localhost\r\n{rest}").as_bytes()).unwrap();
            let status = BufReader::new(stream).lines().next().unwrap().unwrap();
            assert!(status.starts_with("HTTP/1.1 413"), "{path}: {status}");
        }
    }
    assert!(site.store.pauses().unwrap().is_empty());
}

#[test]
fn one_time_can_be_spelt_in_many_ways() {
    let site = Site::new();
    site.add("t", "pass");
    site.store.fire_trigger("t").unwrap();
    let due: quartzite::chrono::DateTime<quartzite::chrono::Utc> =
        "2020-03-04T05:06:00Z".parse().unwrap();
    let backdate = "UPDATE quartzite_pending_runs SET due_time = ?";
    site.connect().execute(backdate, [due.timestamp_millis()]).unwrap();
    let count = |filter: &str, time: &str| {
        let page = site.get(&format!("/api/runs?{filter}={}", escaped(time))).ok().json();
        page["runs"].as_array().unwrap().len()
    };
    for time in [
        "2020-03-04T05:06:00Z",
        "2020-03-04t07:06:00+02:00",
        "2020-03-04T07:06:00 02:00",
        "2020-03-04T07:06 02",
        " 2020-03-04   05:06 ",
        "2020-03-04T05:06",
        "2020-03-04 05:06:00 UTC",
        "2020/3/4 5:06:00.000",
        "4 March 2020 5:06 am",
    ] {
        assert_eq!((count("since", time), count("until", time)), (1, 0), "{time}");
        assert_eq!(count("until", &time.replace(":06", ":07")), 1, "{time}");
    }
    assert_eq!(["2020-03-04", "2020-03-05"].map(|day| count("since", day)), [1, 0]);
    assert_eq!(["2020-03-03", "Mar 4, 2020"].map(|day| count("until", day)), [0, 1]);
    assert_eq!(["9000 weeks 2 days ago", "2H30m"].map(|age| count("since", age)), [1, 0]);
    assert_eq!(["Now", "0", "+10m"].map(|time| count("until", time)), [1, 1, 1]);

    let cookies = format!("{}; quartzite_zone=Asia/Tokyo", site.sign_in(TOKEN).cookie());
    let page =
        |query| site.send("GET", &format!("/runs?{query}"), &[("cookie", &cookies)], "").text;
    assert!(
        page("since=2020-03-04+14:06").contains("2020-03-04 14:06:00 <span class=\"zone\">+09:00")
    );
    assert!(page("since=2020-03-04+14:07").contains("No runs match"));
}
