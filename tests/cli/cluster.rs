//! The command and the page on PostgreSQL.

use std::process::Stdio;

use crate::server::{PASSWORD, SHARED};
use crate::support::{Daemon, Folder, text, wait_for};

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn each_command_and_page_works_on_postgres() {
    let (folder, url) = (Folder::new(), SHARED.new_database());
    let says = |line: &str, words: &str| {
        let said = folder.ok(&format!("--db {url} {line}"));
        assert!(said.contains(words) && !said.contains(PASSWORD), "{line}: {said}");
    };
    folder.ok("add Größe --group ops --schedule @yearly -- sh -c 'echo \"[$QUARTZITE_DB]\"'");
    folder.ok(&format!("copy quartzite.db {url}"));
    let mut run = folder.command("run --admin 127.0.0.1:0");
    run.env("QUARTZITE_DB", &url).env("QUARTZITE_ADMIN_TOKEN", "given-token");
    let notes = std::fs::File::create(folder.path("notes")).unwrap();
    let _daemon = Daemon(run.stdout(Stdio::null()).stderr(notes).spawn().unwrap());

    says("fire Größe --wait", "[]");
    says("calendar set off SAT,SUN", "off");
    says("edit ops.Größe --schedule @daily --calendar off --max-retries 2", "@daily");
    says("pause --group ops", "Paused 1 trigger");
    says("list --state paused --search gRö", "ops.Größe");
    says("list --jobs", "ops.Größe");
    says("show --job Größe", "SUCCEEDED");
    says("history Größe --outcome succeeded --since -1h", "SUCCEEDED");
    says("status", "trigger group ops");

    let notes = wait_for("the greeting", || {
        Some(folder.read("notes")).filter(|notes| notes.contains("Running"))
    });
    assert!(!notes.contains(PASSWORD));
    let address = notes.split_once("http://").unwrap().1.split_whitespace().next().unwrap();
    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    for (path, words) in [
        ("overview", "ops"),
        ("triggers?state=paused", "Größe"),
        ("trigger?group=ops&name=Gr%C3%B6%C3%9Fe", "@daily"),
        ("jobs", "Größe"),
        ("runs?since=1h30m", "Größe"),
        ("run?id=1", "[]"),
        ("api/triggers?search=GR", "PAUSED"),
        ("pauses", "trigger group ops"),
        ("changes?trigger=ops.Gr%C3%B6%C3%9Fe", "@daily"),
        ("metrics", "quartzite_"),
    ] {
        let request = agent.get(format!("http://{address}{path}"));
        let mut response =
            request.header("Authorization", "Bearer given-token").call().expect(path);
        let body = text(&response.body_mut().read_to_vec().unwrap());
        assert!(body.contains(words) && !body.contains(PASSWORD), "{path}: {body}");
    }

    says("resume --all", "quartzite resume --group ops");
    says("resume --group ops", "Resumed 1 trigger");
    says("changes Größe", "trigger group ops");
    says("remove Größe", "Removed");
    says("history ops.Größe", "SUCCEEDED");
}
