//! The history of runs, and pruning it.

use quartzite::testing::ManualClock;
use quartzite::{IfExists, Job, JobStore, MisfirePolicy, Outcome, RunId, RunQuery, Trigger};

use crate::support::{Db, World, eventually, secs, t0};

on_every_database!(
    the_history_is_filtered_and_paged,
    old_runs_and_finished_triggers_are_pruned_and_ids_are_not_reused,
    a_busy_trigger_does_not_evict_the_last_runs_of_a_monthly_one,
    a_scheduler_with_no_setting_keeps_what_another_asked_to_keep,
    an_instance_that_was_taken_for_dead_does_not_put_its_old_setting_back,
    a_long_history_is_searched_correctly,
);

const DAY: u64 = 86_400;

fn the_history_is_filtered_and_paged(db: &Db) {
    let world = World::new(db);
    world.add("a", "every 1h");
    world.add_for(Job::new("fail"), "b", "30 * * * *");
    world.run(7200);
    world.fire_job("ok").unwrap();
    world.standby();
    let all = world.runs(&RunQuery::new()).unwrap();
    let found = |query: RunQuery| {
        let runs = world.runs(&query).unwrap();
        runs.iter()
            .map(|run| all.iter().position(|one| one.run_id == run.run_id).unwrap())
            .collect::<Vec<_>>()
    };
    assert_eq!(found(RunQuery::new().job("ok")), [0, 1, 3, 5]);
    assert_eq!(found(RunQuery::new().trigger("a").before(all[1].run_id).limit(1)), [3]);
    assert_eq!(found(RunQuery::new().outcome(Outcome::Failed)), [2, 4]);
    assert_eq!(found(RunQuery::new().since(t0() + secs(1800)).until(t0() + secs(5400))), [3, 4]);
    assert_eq!(world.run_by_id(all[2].run_id), Some(all[2].clone()));
    assert_eq!(world.run_by_id(RunId(all[0].run_id.0 + 1)), None);
    let counts = world.outcome_counts(t0() + secs(3700)).unwrap();
    let failed: Vec<_> = counts
        .iter()
        .filter(|count| count.outcome == Outcome::Failed)
        .map(|count| (count.hour, count.runs))
        .collect();
    assert_eq!(failed, [(t0() + secs(3600), 1)]);
}

impl World {
    fn run_by_id(&self, id: RunId) -> Option<quartzite::RunInfo> {
        self.store().run_info(id).unwrap()
    }
}

fn old_runs_and_finished_triggers_are_pruned_and_ids_are_not_reused(db: &Db) {
    let world = World::new(db);
    world.add("declared", "once");
    world.schedule(Job::new("ok"), Trigger::once("scheduled", t0() + secs(1))).unwrap();
    world.run(29 * DAY);
    let newest = world.runs(&RunQuery::new()).unwrap()[0].run_id;
    assert_eq!((db.count("quartzite_runs"), db.count("quartzite_triggers")), (2, 2));
    world.run(2 * DAY);
    // With nothing due the clock has leapt, and pruning waits an hour before it believes that.
    world.run(3600);
    eventually("it has pruned", || db.count("quartzite_triggers") == 1);
    assert_eq!(db.rows("SELECT trigger_name FROM quartzite_runs UNION ALL SELECT trigger_name FROM quartzite_triggers"), ["declared"; 2]);
    assert!(world.fire_job("ok").unwrap().0 > newest.0);
}

fn a_busy_trigger_does_not_evict_the_last_runs_of_a_monthly_one(db: &Db) {
    let world =
        World::on(db, ManualClock::new(t0()), JobStore::options().keep_runs(20), |builder| builder);
    world.add("monthly", "@monthly");
    world.add("busy", "@daily");
    world.run(365 * DAY);
    world.prune().unwrap();
    assert_eq!(world.starts("monthly").len(), 5);
    assert_eq!(world.starts("busy").len(), 19);
}

fn a_scheduler_with_no_setting_keeps_what_another_asked_to_keep(db: &Db) {
    let keeping = |days| JobStore::options().keep_history(secs(days * DAY));
    let careful = World::on(db, ManualClock::new(t0()), keeping(365), |builder| builder);
    careful.add("daily", "@daily");
    careful.run(1);
    drop(careful);
    let plain = World::new(db);
    plain.run(99 * DAY);
    plain.prune().unwrap();
    assert_eq!(db.count("quartzite_runs"), 100);

    let clock = ManualClock::new(plain.now() + secs(1));
    keeping(10).clock(clock).open(&db.location).unwrap().prune().unwrap();
    assert_eq!(db.count("quartzite_runs"), 10);
}

fn an_instance_that_was_taken_for_dead_does_not_put_its_old_setting_back(db: &Db) {
    let keeping = |days| JobStore::options().keep_history(secs(days * DAY));
    let old = World::on(db, ManualClock::new(t0()), keeping(1), |builder| builder);
    old.add("daily", "@daily");
    old.run(0);
    keeping(365).open(&db.location).unwrap().register_instance("new", ["other"]).unwrap();
    db.sql("DELETE FROM quartzite_instances");
    old.run(19 * DAY);
    assert_eq!(db.count("quartzite_runs"), 20);
}

fn a_long_history_is_searched_correctly(db: &Db) {
    let world =
        World::on(db, ManualClock::new(t0()), JobStore::options().keep_runs(75_000), |builder| {
            builder.workers(200)
        });
    world.add_for(Job::new("fail").max_retries(1).retry_delay(secs(100)), "rare", "once");
    world.add_for(Job::new("nobodys"), "held", "@yearly");
    world.fire_trigger("held").unwrap();
    world.declare_job(Job::new("ok").concurrency(quartzite::Concurrency::Allow)).unwrap();
    let busy = |i| {
        Trigger::new(format!("t{i}"), "every 1s")
            .unwrap()
            .job("ok")
            .repeat_count(89)
            .misfire_policy(MisfirePolicy::FireAll)
    };
    world.store_triggers((0..1000).map(busy), IfExists::Fail).unwrap();
    world.run(200);
    world.interrupt_run(world.history(RunQuery::new().trigger("held"))[0].run_id).unwrap();
    world.prune().unwrap();

    let rare = world.history(RunQuery::new().trigger("rare"));
    assert_eq!(rare.len(), 2);
    assert_eq!(world.history(RunQuery::new().firing(rare[0].firing_id)), rare);
    assert_eq!(world.history(RunQuery::new().job("fail").outcome(Outcome::Failed)), rare);
    assert_eq!(world.history(RunQuery::new().job("nobodys"))[0].outcome, Outcome::Cancelled);
    assert_eq!(world.starts("t7").len(), db.count("quartzite_runs WHERE trigger_name = 't7'"));
    assert_eq!(
        world.history(RunQuery::new().since(t0() + secs(20)).until(t0() + secs(22))).len(),
        2000
    );
    assert!((75_000..75_010).contains(&db.count("quartzite_runs")));
}
