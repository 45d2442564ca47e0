//! `run --admin` and `copy`.

use std::net::TcpListener;

use quartzite::Outcome;

use crate::support::{Daemon, Folder, wait_for};

#[test]
fn run_serves_the_page_behind_a_token_that_it_shows_once_and_jobs_do_not_get() {
    for given in [None, Some("given-token")] {
        let folder = Folder::new();
        folder.add_script("env", "env");
        let mut command = folder.command("run --admin 127.0.0.1:0");
        command.envs(given.map(|token| ("QUARTZITE_ADMIN_TOKEN", token)));
        let notes = std::fs::File::create(folder.path("notes")).unwrap();
        let _daemon =
            Daemon(command.stdout(std::process::Stdio::null()).stderr(notes).spawn().unwrap());
        let notes = wait_for("the greeting", || {
            Some(folder.read("notes")).filter(|notes| notes.contains("Running"))
        });
        let word_after = |before: &str| {
            notes.split_once(before).map(|(_, rest)| rest.split_whitespace().next().unwrap())
        };
        let url = format!("http://{}api/triggers", word_after("http://").unwrap());
        let token = given.or(word_after("token ")).unwrap();
        assert_eq!(notes.matches(token).count(), usize::from(given.is_none()));

        let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
        assert!(matches!(agent.get(&url).call(), Err(ureq::Error::StatusCode(401))));
        let mut listed =
            agent.get(&url).header("Authorization", format!("Bearer {token}")).call().unwrap();
        assert!(listed.body_mut().read_to_string().unwrap().contains("\"env\""));
        assert!(!folder.run_of("env", Outcome::Succeeded).output.unwrap().contains(token));
    }
}

#[test]
fn an_empty_token_or_a_taken_address_stops_run_from_starting() {
    let folder = Folder::new();
    folder.add_script("job", "true");
    let output = folder
        .command("run --admin 127.0.0.1:0")
        .env("QUARTZITE_ADMIN_TOKEN", "")
        .output()
        .unwrap();
    assert!(
        !output.status.success()
            && crate::support::text(&output.stderr).contains("QUARTZITE_ADMIN_TOKEN")
    );
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    folder.refuses(&format!("run --admin {}", taken.local_addr().unwrap()), "in use");
    assert_eq!(folder.store().runs(&quartzite::RunQuery::new()).unwrap(), []);
}

#[test]
fn copy_fills_an_empty_store_and_refuses_any_other() {
    let folder = Folder::new();
    folder.refuses("copy missing.db new.db", "missing.db");
    assert_eq!(folder.files(), [""; 0]);
    folder.add_script("job", "true");
    folder.ok("pause job");
    // The job, the trigger, and the record of the pause.
    assert_eq!(folder.json("copy quartzite.db new.db")["rows"], 3);
    assert!(folder.ok("--db new.db list").contains("PAUSED"));
    folder.refuses("copy quartzite.db new.db", "not empty");
}
