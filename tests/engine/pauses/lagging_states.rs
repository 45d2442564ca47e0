//! Calls about pauses go by what a trigger is, even while its state cell lags behind.

use quartzite::{Job, Outcome, Pause, Resume, RunQuery, Scope, Trigger, TriggerStatus};

use crate::support::{Db, World, secs};

on_every_database!(
    a_resume_does_not_count_a_trigger_that_sql_has_moved_out_of_a_pause,
    a_resume_counts_only_its_own_triggers_as_running_at_once,
    a_finished_trigger_is_complete_once_only_a_standing_pause_covers_it,
    a_finished_trigger_under_a_standing_pause_stays_complete_when_its_job_is_spoilt,
    the_chain_of_a_finished_trigger_gets_through_by_hand_or_by_force,
    a_pause_that_ends_by_itself_does_not_skip_as_an_earlier_resume_did,
    an_author_who_gives_a_second_reason_by_sql_stays_the_author,
    an_acquired_trigger_shows_the_fault_of_its_job,
);

fn own(name: &str) -> Scope {
    Scope::Trigger(name.into())
}

fn add(store: &quartzite::JobStore, name: &str) {
    store.schedule(Job::new(name), Trigger::new(name, "every 1h").unwrap()).unwrap();
}

fn a_resume_does_not_count_a_trigger_that_sql_has_moved_out_of_a_pause(db: &Db) {
    let store = db.open();
    add(&store, "a");
    add(&store, "b");
    store.pause(Scope::Job("a".into())).unwrap();
    db.set("a", "job_name = 'b'");
    assert_eq!(store.pause(Scope::Job("b".into())).unwrap(), 2);
    db.set("a", "job_name = 'a'");
    store.resume(Scope::Job("b".into())).unwrap();
    db.set("a", "job_name = 'b'");
    assert_eq!(store.lift(Resume::new(Scope::All).force()).unwrap().triggers, 0);
}

fn a_resume_counts_only_its_own_triggers_as_running_at_once(db: &Db) {
    let world = World::new(db);
    world.add("late", "every 1s");
    world.add("idle", "0 9 * * *");
    world.pause(Scope::All).unwrap();
    world.run(5);
    world.standby();
    assert_eq!(world.lift(Scope::All).unwrap().run_at_once, 1);
    world.pause_trigger("idle").unwrap();
    let resumed = world.lift(Resume::new(Scope::All).force()).unwrap();
    assert_eq!((resumed.triggers, resumed.run_at_once), (1, 0));
}

fn a_finished_trigger_is_complete_once_only_a_standing_pause_covers_it(db: &Db) {
    let world = World::new(db);
    world.add("t", "once");
    world.run(1);
    world.pause(Scope::All).unwrap();
    assert_eq!(world.pause(own("t")).unwrap(), 1);
    assert_eq!(world.resume(own("t")).unwrap(), 1);
    assert_eq!(db.state("t"), "COMPLETE");
}

fn a_finished_trigger_under_a_standing_pause_stays_complete_when_its_job_is_spoilt(db: &Db) {
    let world = World::new(db);
    world.add("t", "once");
    world.run(1);
    world.pause(Scope::All).unwrap();
    db.sql("UPDATE quartzite_jobs SET job_data = '{oops'");
    assert_eq!(world.trigger_status("t").unwrap(), TriggerStatus::Complete);
}

fn the_chain_of_a_finished_trigger_gets_through_by_hand_or_by_force(db: &Db) {
    let world = World::new(db);
    let group = Scope::trigger_group("DEFAULT");
    let chained = || {
        let runs = world.history(RunQuery::new()).into_iter();
        runs.filter(|run| run.job.name() == "next" && run.outcome == Outcome::Succeeded).count()
    };
    world.declare_job(World::sleeper("next", 0)).unwrap();
    world.add_for(World::sleeper("first", 5).on_success("next"), "t", "once");
    world.run(1);
    world.pause(group.clone()).unwrap();
    world.run(10);
    assert_eq!((db.state("t").as_str(), chained()), ("COMPLETE", 0));
    world.fire_trigger("t").unwrap();
    world.run(10);
    assert_eq!(chained(), 1);
    world.lift(Resume::new(own("t")).force()).unwrap();
    world.run(1);
    assert_eq!(chained(), 2);
}

fn a_pause_that_ends_by_itself_does_not_skip_as_an_earlier_resume_did(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 10s");
    world.pause(own("t")).unwrap();
    world.run(1);
    world.standby();
    world.lift(Resume::new(own("t")).skip_missed()).unwrap();
    world.pause(Pause::new(own("t")).lasting(secs(11))).unwrap();
    world.start().unwrap();
    world.run(12);
    assert_eq!(world.starts("t").last(), Some(&12));
}

fn an_author_who_gives_a_second_reason_by_sql_stays_the_author(db: &Db) {
    add(&db.open(), "t");
    db.set("t", "trigger_state = 'PAUSED', reason = 'unpaid', paused_by = 'billing'");
    db.set("t", "trigger_state = 'PAUSED', reason = 'closed', paused_by = 'billing'");
    assert_eq!([db.cell("t", "reason"), db.cell("t", "paused_by")], ["closed", "billing"]);
}

fn an_acquired_trigger_shows_the_fault_of_its_job(db: &Db) {
    let store = db.open();
    add(&store, "t");
    let instance = store.register_instance("by-hand", ["t"]).unwrap();
    assert_eq!(store.acquire_next_triggers(&instance, store.now(), 1).unwrap().len(), 1);
    db.sql("UPDATE quartzite_jobs SET job_data = '{oops'");
    assert_eq!(store.trigger_status("t").unwrap(), TriggerStatus::Error);
}
