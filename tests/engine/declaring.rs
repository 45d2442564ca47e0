//! What start-up code declares, and what survives it.

use quartzite::{Job, Outcome, Trigger, TriggerQuery};

use crate::support::{Db, World, assert_fails, secs};

on_every_database!(
    a_firing_missed_overnight_runs_once_however_often_it_is_declared,
    an_operators_edits_survive_and_the_codes_changes_apply,
    a_start_left_to_its_default_never_moves,
    a_declared_group_loses_the_triggers_that_are_no_longer_listed,
    someone_elses_bad_cell_does_not_stop_a_deploy,
    a_field_that_one_release_lacks_is_no_change_and_is_not_lost,
    two_versions_can_schedule_a_declared_job_with_their_own_options,
    the_largest_numbers_in_data_are_read_and_compared_exactly,
);

fn a_firing_missed_overnight_runs_once_however_often_it_is_declared(db: &Db) {
    let mut world = World::new(db);
    world.add("t", "0 1 * * *");
    world.run(0);
    for down in [8 * 3600, 60] {
        world = world.restart(db, secs(down));
        world.add("t", "0 1 * * *");
        world.add("t", "0 1 * * *");
        world.run(0);
    }
    assert_eq!(
        (world.scheduled("t", Outcome::Succeeded), world.next("t")),
        (vec![3600], Some(25 * 3600))
    );
}

fn an_operators_edits_survive_and_the_codes_changes_apply(db: &Db) {
    let world = World::new(db);
    let declare = |job: Job, schedule, priority| {
        world.declare(job, Trigger::new("t", schedule).unwrap().priority(priority)).unwrap()
    };
    let row = || {
        db.cell("t", "schedule, priority")
            + "|"
            + &db.value("SELECT max_retries, shards FROM quartzite_jobs")
    };
    declare(Job::new("ok"), "0 1 * * *", 5);
    db.set("t", "schedule = '0 3 * * *'");
    db.sql("UPDATE quartzite_jobs SET max_retries = 9");
    declare(Job::new("ok"), "0 1 * * *", 5);
    assert_eq!(row(), "0 3 * * *|5|9|1");
    declare(Job::new("ok").shards(2), "0 1 * * *", 7);
    assert_eq!((row().as_str(), world.next("t")), ("0 3 * * *|7|9|2", Some(3 * 3600)));
    declare(Job::new("ok").max_retries(1), "0 2 * * *", 7);
    assert_eq!((row().as_str(), world.next("t")), ("0 2 * * *|7|1|1", Some(2 * 3600)));
}

fn a_start_left_to_its_default_never_moves(db: &Db) {
    let world = World::new(db);
    world.add("interval", "every 100s");
    world.add("once", "once");
    world.run(0);
    let world = world.restart(db, secs(30));
    world
        .declare(Job::new("ok"), Trigger::new("interval", "every 100s").unwrap().priority(1))
        .unwrap();
    world.declare(Job::new("ok"), Trigger::new("once", "once").unwrap().priority(1)).unwrap();
    world.run(100);
    assert_eq!((world.starts("interval"), world.starts("once")), (vec![0, 100], vec![0]));
}

fn a_declared_group_loses_the_triggers_that_are_no_longer_listed(db: &Db) {
    let world = World::new(db);
    let entry = |name| (Job::new("ok"), Trigger::new(name, "@daily").unwrap());
    world.declare_group("app", [entry("kept"), entry("old_name")]).unwrap();
    world.schedule(Job::new("ok"), Trigger::new(("app", "scheduled"), "@daily").unwrap()).unwrap();
    world.add("elsewhere", "@daily");
    assert_eq!(world.declare_group("app", [entry("kept"), entry("new_name")]).unwrap(), 1);
    assert_fails(world.declare_group("app", [entry("kept"), entry("kept")]), "listed twice");
    let keys: Vec<_> = world
        .triggers(&TriggerQuery::new())
        .unwrap()
        .iter()
        .map(|info| info.trigger.key.to_string())
        .collect();
    assert_eq!(keys, ["elsewhere", "app.kept", "app.new_name", "app.scheduled"]);
}

fn someone_elses_bad_cell_does_not_stop_a_deploy(db: &Db) {
    let world = World::new(db);
    world.add("t", "@daily");
    db.set("t", "time_zone = 'Nowhere'");
    world.add("t", "@hourly");
    assert_eq!(db.state("t"), "ERROR");
    db.set("t", "time_zone = 'UTC'");
    world.run(3600);
    assert_eq!(world.starts("t"), [0, 3600]);
}

fn a_field_that_one_release_lacks_is_no_change_and_is_not_lost(db: &Db) {
    let world = World::new(db);
    world.add("t", "@daily");
    world.schedule(Job::new("fail"), Trigger::new("a", "@daily").unwrap()).unwrap();
    // The release that stored these knew a field that this one does not, and lacked another.
    db.sql(
        r#"UPDATE quartzite_jobs SET declared = replace(declared, '"max_retries":0', '"colour":"red"');
           UPDATE quartzite_triggers SET declared = replace(declared, '"repeat_count":null', '"colour":"red"');
           UPDATE quartzite_jobs SET max_retries = 9;
           UPDATE quartzite_triggers SET repeat_count = 9"#,
    );
    world.schedule(Job::new("fail"), Trigger::new("b", "@daily").unwrap()).unwrap();
    for (shards, schedule) in [(1, "@daily"), (2, "@hourly")] {
        world.add_for(Job::new("ok").shards(shards), "t", schedule);
        let job = world.job("ok").unwrap().unwrap();
        assert_eq!((job.shards, job.max_retries), (shards, 9));
        assert_eq!(db.cell("t", "schedule, repeat_count"), format!("{schedule}|9"));
    }
    assert_eq!(db.count("quartzite_jobs WHERE declared LIKE '%colour%'"), 2);
    assert!(db.cell("t", "declared").contains("colour"));
}

fn two_versions_can_schedule_a_declared_job_with_their_own_options(db: &Db) {
    let world = World::new(db);
    let mail = |retries| Job::new("mail").max_retries(retries);
    let schedule = |job, name| world.schedule(job, Trigger::new(name, "once").unwrap());
    schedule(mail(5), "a").unwrap();
    assert_fails(schedule(mail(3), "b"), "other data or options");
    world.declare_job(mail(5)).unwrap();
    schedule(mail(3), "b").unwrap();
    assert_eq!(world.job("mail").unwrap().unwrap(), mail(5));
    assert_fails(schedule(mail(5).data(&1).unwrap(), "c"), "other data");
    assert_fails(schedule(mail(5).handler("post"), "c"), "other data");
    assert_fails(schedule(mail(5).shards(0), "c"), "shards");
}

fn the_largest_numbers_in_data_are_read_and_compared_exactly(db: &Db) {
    use std::collections::BTreeMap;
    let world = World::with(db, |builder| {
        builder.handler("j", |run| {
            run.set_output(format!("{:?}", run.data::<BTreeMap<String, u128>>()?));
            Ok(())
        })
    });
    let (a, b) = (u128::MAX - 1, u128::MAX - 2);
    for a in [u128::MAX, a] {
        let job = Job::new("j").data(&BTreeMap::from([("a", a)])).unwrap();
        let trigger = Trigger::new("t", "once").unwrap().data(&BTreeMap::from([("b", b)]));
        world.declare(job, trigger.unwrap()).unwrap();
    }
    world.run(0);
    assert_eq!(db.value("SELECT output FROM quartzite_runs"), format!(r#"{{"a": {a}, "b": {b}}}"#));
}
