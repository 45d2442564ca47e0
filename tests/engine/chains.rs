//! Jobs that fire other jobs, and alarms.

use quartzite::{Cause, IfExists, Job, Outcome, RunQuery, SchedulerBuilder, Scope};

use crate::support::{Db, World, assert_fails, eventually, secs, t0};

on_every_database!(
    a_chain_to_a_job_with_an_endless_name_or_handler_stops_nothing_else,
    a_chain_fires_once_when_every_shard_has_succeeded,
    an_alarm_fires_only_when_the_firing_has_failed_for_good,
    an_alarm_is_queued_in_the_transaction_that_records_the_failure,
    the_failure_job_hears_of_every_failure_but_its_own,
    a_cycle_is_refused_by_the_api_and_is_an_error_by_sql,
    a_chain_to_a_missing_job_leaves_a_failed_run,
    a_job_that_another_chains_to_cannot_be_removed,
    a_dot_in_a_chain_means_the_same_in_code_and_in_a_cell,
    standing_pauses_hold_chained_runs,
    removing_a_job_that_closes_a_cycle_mends_the_others,
);

fn with_tell(builder: SchedulerBuilder) -> SchedulerBuilder {
    builder.handler("tell", |run| {
        run.set_output(serde_json::to_string(&run.cause())?);
        Ok(())
    })
}

fn causes(world: &World, job: &str) -> Vec<Cause> {
    world
        .history(RunQuery::new().job(job))
        .iter()
        .map(|run| serde_json::from_str(run.output.as_ref().unwrap()).unwrap())
        .collect()
}

fn a_chain_fires_once_when_every_shard_has_succeeded(db: &Db) {
    let world = World::with(db, |builder| with_tell(builder).workers(2));
    world.declare_job(Job::new("next").handler("tell")).unwrap();
    world.declare_job(Job::new("alarm").handler("tell")).unwrap();
    world.add_for(
        World::sleeper("first", 10).shards(3).on_success("next").on_failure("alarm"),
        "t",
        "once",
    );
    world.run(19);
    assert_eq!(db.outcomes("next").len(), 0);
    world.run(1);
    let [cause] = &causes(&world, "next")[..] else { panic!() };
    assert_eq!(
        (cause.outcome, &cause.job, &cause.trigger, cause.scheduled_time),
        (Outcome::Succeeded, &"first".into(), &Some("t".into()), t0())
    );
    assert_eq!(db.outcomes("alarm").len(), 0);
}

fn an_alarm_fires_only_when_the_firing_has_failed_for_good(db: &Db) {
    let world = World::with(db, |builder| {
        with_tell(builder).handler("j", |run| {
            if run.shard() == 1 {
                Err("bad shard".into())
            } else {
                Ok(run.sleep(crate::support::secs(60))?)
            }
        })
    });
    world.declare_job(Job::new("next").handler("tell")).unwrap();
    world.declare_job(Job::new("alarm").handler("tell")).unwrap();
    world.add_for(
        Job::new("j").shards(3).max_retries(2).on_success("next").on_failure("alarm"),
        "t",
        "once",
    );
    world.run(59);
    assert_eq!(db.outcomes("alarm").len(), 0);
    world.run(1);
    let [cause] = &causes(&world, "alarm")[..] else { panic!() };
    assert_eq!(
        (cause.outcome, cause.shard, cause.attempt, cause.error.as_deref()),
        (Outcome::Failed, 1, 3, Some("bad shard"))
    );
    assert_eq!(cause.firing_id, world.history(RunQuery::new().job("j"))[0].firing_id);
    assert_eq!(db.outcomes("next").len(), 0);
}

fn an_alarm_is_queued_in_the_transaction_that_records_the_failure(db: &Db) {
    let world = World::new(db);
    world.declare_job(Job::new("tell")).unwrap();
    world.add_for(Job::new("fail").on_failure("tell"), "t", "once");
    world.run(0);
    assert_eq!(db.outcomes("tell"), ["PENDING"]);
    drop(world);
    let world = World::with(db, with_tell);
    world.run(0);
    assert_eq!(causes(&world, "tell")[0].error.as_deref(), Some("it broke"));
}

fn the_failure_job_hears_of_every_failure_but_its_own(db: &Db) {
    let world = World::with(db, |builder| with_tell(builder).failure_job("alarm"));
    world.declare_job(Job::new("alarm").handler("tell").on_success("broken_pager")).unwrap();
    world.declare_job(Job::new("broken_pager").handler("fail")).unwrap();
    world.add_for(Job::new("a").handler("fail"), "a", "once");
    world.add_for(Job::new("b").handler("fail").on_failure("alarm"), "b", "once");
    world.add("fine", "once");
    world.run(60);
    let mut failed: Vec<_> =
        causes(&world, "alarm").iter().map(|cause| cause.job.to_string()).collect();
    failed.sort();
    assert_eq!(
        failed,
        ["a", "b", "broken_pager"],
        "the pager's failure is reported only where the job itself chained to it"
    );
}

fn a_cycle_is_refused_by_the_api_and_is_an_error_by_sql(db: &Db) {
    let world = World::new(db);
    let job = |name| Job::new(name).handler("ok");
    world.add_for(job("a").on_success("b"), "t", "every 1m");
    assert_fails(
        world.store_job(job("b").on_failure("a"), IfExists::Fail),
        "job b: its chain to a leads back to it",
    );
    assert_fails(world.declare_job(job("c").on_success("c")), "cycle");

    db.sql("INSERT INTO quartzite_jobs (job_name, handler, on_success) VALUES ('b', 'ok', 'a')");
    world.run(0);
    assert_eq!((db.state("t").as_str(), db.count("quartzite_runs")), ("ERROR", 0));
    db.sql("UPDATE quartzite_jobs SET on_success = NULL WHERE job_name = 'b'");
    world.run(0);
    assert_eq!(db.rows("SELECT job_name FROM quartzite_runs ORDER BY run_id"), ["a", "b"]);
}

fn a_chain_to_a_missing_job_leaves_a_failed_run(db: &Db) {
    let world = World::new(db);
    world.add_for(Job::new("ok").on_success("typo"), "t", "once");
    world.run(0);
    let row = db.value("SELECT outcome, error FROM quartzite_runs WHERE job_name = 'typo'");
    assert_eq!(row, "FAILED|job ok chains to job typo, which does not exist");
}

fn a_job_that_another_chains_to_cannot_be_removed(db: &Db) {
    let world = World::new(db);
    let child = ("billing", "publish");
    world.add_for(Job::new(child), "t", "@daily");
    let parent = || Job::new("parent");
    for job in [parent().on_success(child), parent().on_failure("billing.publish")] {
        world.store_job(job, IfExists::Replace).unwrap();
        assert_fails(world.remove_job(child), "job billing.publish: job parent chains to it");
        assert_eq!(db.state("t"), "WAITING");
    }
    assert!(world.remove_job("parent").unwrap() && world.remove_job(child).unwrap());
}

fn a_dot_in_a_chain_means_the_same_in_code_and_in_a_cell(db: &Db) {
    let world = World::new(db);
    world.add_for(
        Job::new("ok").on_success("billing.publish").on_success("backup.sh"),
        "t",
        "once",
    );
    world.declare_job(Job::new(("billing", "publish")).handler("ok")).unwrap();
    world.declare_job(Job::new("backup.sh").handler("ok")).unwrap();
    world.run(0);
    db.sql(
        "UPDATE quartzite_jobs SET on_success = 'billing.publish, backup.sh' WHERE job_name = 'ok'",
    );
    world.fire_job("ok").unwrap();
    world.run(0);
    assert_eq!([db.outcomes("publish"), db.outcomes("backup.sh")], [["SUCCEEDED"; 2]; 2]);
    assert_fails(world.declare_job(Job::new(("billing", "publish")).on_success("ok")), "cycle");
    assert_fails(world.declare_job(Job::new(("a", "b")).on_success("a.b")), "cycle");
}

fn standing_pauses_hold_chained_runs(db: &Db) {
    let world = World::new(db);
    world.declare_job(Job::new(("mail", "send")).handler("ok")).unwrap();
    world.declare_job(Job::new("ok").on_success(("mail", "send"))).unwrap();
    let resumes: [(Scope, &dyn Fn()); 2] = [
        (Scope::job_group("mail"), &|| _ = world.resume(Scope::job_group("mail")).unwrap()),
        (Scope::All, &|| db.sql("DELETE FROM quartzite_pauses")),
    ];
    for (scope, resume) in resumes {
        world.pause(scope).unwrap();
        world.fire_job("ok").unwrap();
        world.run(60);
        assert_eq!(db.outcomes("send").last().unwrap(), "PENDING");
        resume();
        world.run(0);
        assert_eq!(db.outcomes("send").last().unwrap(), "SUCCEEDED");
    }
}

fn removing_a_job_that_closes_a_cycle_mends_the_others(db: &Db) {
    let world = World::new(db);
    world.add_for(Job::new("ok").on_failure("b"), "t", "once");
    world.fire_job("ok").unwrap();
    db.sql("INSERT INTO quartzite_jobs (job_name, on_success) VALUES ('b', 'ok')");
    world.run(0);
    assert_eq!((db.state("t").as_str(), db.outcomes("ok")), ("ERROR", vec!["PENDING".into()]));
    db.sql("DELETE FROM quartzite_jobs WHERE job_name = 'b'");
    world.run(0);
    assert_eq!(db.outcomes("ok"), ["SUCCEEDED"; 2]);
}

fn a_chain_to_a_job_with_an_endless_name_or_handler_stops_nothing_else(db: &Db) {
    let world = World::new(db);
    let mut letters = fastrand::Rng::with_seed(1);
    let endless: String = (0..4000).map(|_| letters.alphabetic()).collect();
    world.declare_job(Job::new("next").handler("ok")).unwrap();
    world.add_for(World::sleeper("first", 5), "first", "once");
    world.run(0);
    db.sql(&format!(
        "UPDATE quartzite_jobs SET handler = '{endless}' WHERE job_name = 'next';
         UPDATE quartzite_jobs SET on_success = 'next, {endless}' WHERE job_name = 'first'"
    ));
    world.clock.jump(secs(5));
    eventually("its result is stored", || db.outcomes("first") == ["SUCCEEDED"]);
    db.sql("UPDATE quartzite_jobs SET handler = 'ok' WHERE job_name = 'next'");
    world.run(0);
    assert_eq!(db.outcomes("next"), ["SUCCEEDED"]);
}
