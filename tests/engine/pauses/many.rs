//! More standing pauses than a transaction reads at once.

use quartzite::{Job, Scope, Trigger};

use crate::support::{Db, World};

on_every_database!(each_of_forty_group_pauses_holds, each_of_twenty_thousand_group_pauses_holds);

fn each_of_forty_group_pauses_holds(db: &Db) {
    each_group_pause_holds(db, 40);
}

fn each_of_twenty_thousand_group_pauses_holds(db: &Db) {
    each_group_pause_holds(db, 20_000);
}

/// Every group up to `count` is paused, and the last 35 and the next have a trigger.
fn each_group_pause_holds(db: &Db, count: usize) {
    let world = World::new(db);
    db.sql(&format!(
        "WITH RECURSIVE series (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM series WHERE n < {count})
         INSERT INTO quartzite_pauses (scope, name) SELECT 'trigger_group', 'g' || n FROM series"
    ));
    for group in count - 34..=count + 1 {
        let name = format!("g{group}");
        world.declare(Job::new("ok"), Trigger::new((name.as_str(), "t"), "once").unwrap()).unwrap();
    }
    assert_eq!(world.pause(Scope::All).unwrap(), 1);
    let answer = world.lift(Scope::All).unwrap();
    assert_eq!(
        (answer.triggers, answer.still_paused, answer.pauses.len()),
        (1, 35, count.min(100))
    );
    db.sql("UPDATE quartzite_triggers SET trigger_state = 'WAITING'");
    world.resume(Scope::trigger_group(format!("g{count}"))).unwrap();
    world.run(60);
    let fired = db.rows("SELECT trigger_group FROM quartzite_runs ORDER BY 1");
    assert_eq!(fired, [count, count + 1].map(|group| format!("g{group}")));
    assert_eq!(db.count("quartzite_overview WHERE paused_because LIKE 'trigger group g%'"), 34);
    assert_eq!(world.pauses().unwrap().len(), count - 1);
}
