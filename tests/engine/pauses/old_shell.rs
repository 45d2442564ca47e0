//! Every SQL form of a pause, from the oldest shell that is supported.

use super::routes::world_that_keeps_its_record;
use crate::support::{Db, World, assert_fails};

#[test]
#[ignore = "needs the sqlite3 3.26 shell, named by QUARTZITE_OLD_SQLITE3"]
fn an_old_shell_can_pause_and_resume_a_live_file_in_every_way() {
    let db = &Db::sqlite("");
    let shell = |sql: &str| db.old_shell(sql);
    let world = world_that_keeps_its_record(db);
    world.add("t", "every 1h");
    world.run(3599);
    let (soon, late) = (World::millis(9000), World::millis(9999));
    for (statement, entry) in [
        (
            "INSERT INTO quartzite_pauses (scope, name) VALUES ('job', 'ok'), ('job_group', 'DEFAULT')",
            "pause|job group DEFAULT|",
        ),
        (
            &format!("INSERT INTO quartzite_pauses (scope, until_time) VALUES ('all', {late})"),
            "pause|all triggers|until: 2031-03-03 02:46:39",
        ),
        (
            &format!(
                "INSERT INTO quartzite_pauses (scope, reason, until_time) VALUES ('all', 'a', {soon})"
            ),
            "pause|all triggers|reason: a; until: 2031-03-03 02:46:39",
        ),
        (
            "UPDATE quartzite_pauses SET until_time = NULL WHERE scope = 'all'",
            "pause|all triggers|reason: a",
        ),
        ("UPDATE quartzite_triggers SET trigger_state = 'PAUSED'", "pause|trigger t|"),
        ("UPDATE quartzite_triggers SET trigger_state = 'WAITING'", "resume|trigger t|"),
        (
            &format!(
                "UPDATE quartzite_triggers SET trigger_state = 'paused', reason = 'b', until_time = {late}"
            ),
            "pause|trigger t|reason: b; until: 2031-03-03 02:46:39",
        ),
        ("UPDATE quartzite_triggers SET trigger_state = 'PAUSED'", "pause|trigger t|reason: b"),
        (
            &format!("UPDATE quartzite_triggers SET until_time = {soon}, paused_by = 'ops'"),
            "pause|trigger t|reason: b; until: 2031-03-03 02:30:00",
        ),
        ("DELETE FROM quartzite_pauses", "resume|all triggers|"),
    ] {
        shell(statement).unwrap();
        world.run(1);
        let record = shell("SELECT action, subject, detail FROM quartzite_changes").unwrap();
        assert_eq!(record.lines().last(), Some(entry), "{statement}");
        assert_eq!(shell("SELECT trigger_state FROM quartzite_overview").unwrap(), "PAUSED");
    }
    let because = shell("SELECT paused_because FROM quartzite_overview").unwrap();
    assert!(
        because.starts_with("paused by ops since")
            && because.ends_with("until 2031-03-03 02:30:00 UTC: b"),
        "{because}"
    );
    assert_fails(
        shell("UPDATE quartzite_triggers SET until_time = 1930000000"),
        "Unix milliseconds",
    );
    assert_fails(
        shell("INSERT INTO quartzite_pauses (scope, name) VALUES ('job', 'typo')"),
        "no such job",
    );
    world.run(6000);
    assert_eq!(world.starts("t"), [0, 9000]);
}
