//! Limits and enqueues from the oldest shell that is supported.

use super::fixtures::starts;
use crate::support::{Db, World, assert_fails};

#[test]
#[ignore = "needs the sqlite3 3.26 shell, named by QUARTZITE_OLD_SQLITE3"]
fn an_old_shell_can_enqueue_and_set_a_limit() {
    let db = &Db::sqlite("");
    let world = World::new(db);
    world.declare_job(World::sleeper("call", 10)).unwrap();
    world.run(0);
    // A run that started between two statements would give up its key.
    world.standby();
    world.run(0);
    for statement in [
        "INSERT INTO quartzite_queues (queue_name, max_running, rate) VALUES ('q', 5, '3 per minute')",
        "UPDATE quartzite_queues SET max_running = 2",
        "UPDATE quartzite_jobs SET queue = 'q', priority = 7",
        "INSERT INTO quartzite_enqueue (job_name, unique_key) VALUES ('call', 'a'), ('call', 'a'), ('call', 'b')",
        "INSERT INTO quartzite_enqueue (job_name, job_data, unique_key, if_pending, priority) VALUES ('call', '5', 'b', 'replace', 9)",
        "BEGIN; INSERT INTO quartzite_enqueue (job_name) VALUES ('call'), ('call'); COMMIT",
    ] {
        db.old_shell(statement).unwrap();
    }
    assert_fails(db.old_shell("UPDATE quartzite_queues SET rate = 'fast'"), "as in 5/s");
    assert_fails(
        db.old_shell("INSERT INTO quartzite_enqueue (job_name) VALUES ('x')"),
        "no such job",
    );
    world.start().unwrap();
    world.run(100);
    assert_eq!(starts(&world, "call"), [0, 0, 5, 60]);
    db.old_shell("DELETE FROM quartzite_queues").unwrap();
}
