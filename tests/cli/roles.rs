//! PostgreSQL roles that have the grants in the manual, and no others.

use std::process::Stdio;

use quartzite::postgres::{Client, NoTls};
use quartzite::{IfExists, Job, JobStore, Trigger};
use rustix::process::Signal;

use crate::server::{PASSWORD, SHARED};
use crate::support::{Daemon, Folder, wait_for};

/// The manual's statement, for a role of this name.
fn documented_grants(role: &str) -> String {
    let (_, roles) = include_str!("../../docs/cluster.md").split_once("## Roles").unwrap();
    let (_, block) = roles.split_once("```sql").unwrap();
    block.split_once("```").unwrap().0.replace("operator", role)
}

/// Makes a store in a schema of its own, beside a table of the application's. Returns the owner's
/// connection and the new role's URL.
fn store_with_role(role: &str, grants: &str) -> (Client, String) {
    let url = format!("{}?options=-csearch_path%3Djobs", SHARED.new_database());
    let mut owner = Client::connect(&url, NoTls).unwrap();
    let set_up = format!(
        "CREATE SCHEMA jobs; CREATE TABLE salaries (amount BIGINT);
         CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}'"
    );
    owner.batch_execute(&set_up).unwrap();
    JobStore::open(&url).unwrap().declare(Job::new("owners"), yearly("owners")).unwrap();
    owner.batch_execute(grants).unwrap();
    (owner, url.replace("//app:", &format!("//{role}:")))
}

fn yearly(name: &str) -> Trigger {
    Trigger::new(name, "@yearly").unwrap()
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn the_documented_grants_are_enough_to_operate_a_store_and_to_run_a_scheduler() {
    let (_owner, url) = store_with_role("operator", &documented_grants("operator"));
    let (folder, mut client) = (Folder::new(), Client::connect(&url, NoTls).unwrap());
    let ok = |line: &str| folder.ok(&format!("--db {url} {line}"));
    assert!(client.batch_execute("SELECT FROM salaries").is_err());

    ok("add quick --schedule @yearly -- echo done");
    ok("add other --group ops --schedule @yearly -- true");
    ok("add slow --at now -- sleep 600");
    let mut run = folder.command(&format!("--db {url} run"));
    let mut daemon = Daemon::start(run.stdout(Stdio::null()));
    wait_for("the slow run", || ok("history slow").contains("RUNNING").then_some(()));
    assert!(ok("fire quick --wait").contains("done"));
    ok("interrupt slow");
    wait_for("its end", || ok("history slow").contains("CANCELLED").then_some(()));
    for line in [
        "calendar set off SAT,SUN",
        "edit quick --schedule @daily --calendar off --max-retries 2",
        "pause quick",
        "pause --group ops",
        "pause --all",
        "resume --all",
        "list",
        "show quick",
        "remove quick",
        "calendar remove off",
    ] {
        ok(line);
    }

    for statement in [
        "INSERT INTO quartzite_jobs (job_name, handler) VALUES ('by_sql', 'command')",
        "INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('by_sql', 'by_sql', '@yearly')",
        "UPDATE quartzite_jobs SET max_retries = 1 WHERE job_name = 'by_sql'",
        "UPDATE quartzite_triggers SET trigger_state = 'PAUSED' WHERE trigger_name = 'by_sql'",
        "INSERT INTO quartzite_pauses (scope) VALUES ('all')",
        "DELETE FROM quartzite_pauses",
        "INSERT INTO quartzite_queues (queue_name, max_running, rate) VALUES ('q', 1, '5/s')",
        "UPDATE quartzite_queues SET max_running = 2",
        "INSERT INTO quartzite_enqueue (job_name, job_group, queue, unique_key) SELECT job_name, job_group, 'q', 'k'
         FROM quartzite_jobs WHERE job_name = 'other' RETURNING firing_id",
        "SELECT FROM quartzite_overview, quartzite_runs, quartzite_enqueue",
        "DELETE FROM quartzite_triggers WHERE trigger_name = 'by_sql'",
        "DELETE FROM quartzite_jobs WHERE job_name = 'by_sql'",
    ] {
        client.batch_execute(statement).expect(statement);
    }
    let ran = "SELECT FROM quartzite_runs WHERE queue = 'q' AND outcome = 'SUCCEEDED'";
    wait_for("the enqueued run", || client.query_opt(ran, &[]).unwrap().map(drop));
    client.batch_execute("DELETE FROM quartzite_queues").unwrap();
    assert!(daemon.end(Signal::TERM).success());
    folder.ok(&format!("copy {url} copy.db"));

    let store = JobStore::options().keep_runs(1).open(&url).unwrap();
    store.declare_group("app", [(Job::new("a"), yearly("a"))]).unwrap();
    store.prune().unwrap();
    let mut transaction = client.transaction().unwrap();
    (store.within_postgres(&mut transaction, |changes| {
        changes.store_job(Job::new("b"), IfExists::Fail)
    }))
    .unwrap();
    transaction.commit().unwrap();
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn a_role_that_may_only_select_can_look_and_cannot_change() {
    let grants =
        documented_grants("viewer").replace(", INSERT, UPDATE, DELETE", "").replace(", USAGE", "");
    let ((_owner, url), folder) = (store_with_role("viewer", &grants), Folder::new());
    for line in ["list", "show owners"] {
        assert!(folder.ok(&format!("--db {url} {line}")).contains("owners"), "{line}");
    }
    folder.ok(&format!("--db {url} history"));
    assert_eq!(JobStore::open(&url).unwrap().health().unwrap().instances.len(), 0);
    folder.refuses(&format!("--db {url} pause owners"), "permission denied");
}
