//! Firings with several shards.

use std::time::Duration;

use quartzite::{Job, RunQuery};

use crate::support::{Db, World, secs};

on_every_database!(
    each_shard_is_a_run_with_its_index_total_and_parameter,
    more_shards_than_workers_take_turns_and_the_next_firing_waits_for_all,
    each_shard_has_its_own_retries,
    a_pause_holds_the_shards_that_have_not_started,
    a_shutdown_leaves_unstarted_shards_for_the_next_start,
);

fn each_shard_is_a_run_with_its_index_total_and_parameter(db: &Db) {
    let world = World::with(db, |builder| {
        builder.handler("j", |run| {
            run.set_output(format!("{}/{} {:?}", run.shard(), run.shards(), run.shard_parameter()));
            Ok(())
        })
    });
    world.add_for(Job::new("j").shards(3).shard_parameters("0=Beijing, 1=Shanghai"), "t", "once");
    world.run(0);
    let runs = world.history(RunQuery::new());
    let outputs: Vec<_> = runs.iter().map(|run| run.output.as_deref().unwrap()).collect();
    assert_eq!(outputs, ["0/3 Some(\"Beijing\")", "1/3 Some(\"Shanghai\")", "2/3 None"]);
    assert_eq!(world.history(RunQuery::new().firing(runs[0].firing_id)), runs);
    assert_eq!(db.state("t"), "COMPLETE");
}

fn more_shards_than_workers_take_turns_and_the_next_firing_waits_for_all(db: &Db) {
    let world = World::with(db, |builder| builder.workers(3));
    world.add_for(World::sleeper("j", 10).shards(7), "t", "every 25s");
    world.run(31);
    assert_eq!(world.starts("t"), [0, 0, 0, 10, 10, 10, 20, 30, 30, 30]);
}

fn each_shard_has_its_own_retries(db: &Db) {
    let world = World::with(db, |builder| {
        builder.handler("j", |run| {
            if run.attempt() > run.shard() { Ok(()) } else { Err("not yet".into()) }
        })
    });
    world.add_for(Job::new("j").shards(3).max_retries(2), "t", "once");
    world.run(60);
    assert_eq!(
        db.rows("SELECT shard, attempt FROM quartzite_runs WHERE outcome = 'SUCCEEDED' ORDER BY 1"),
        ["0|1", "1|2", "2|3"]
    );
}

fn a_pause_holds_the_shards_that_have_not_started(db: &Db) {
    let world = World::with(db, |builder| builder.workers(2));
    world.add_for(World::sleeper("j", 10).shards(6), "t", "once");
    world.run(1);
    db.set("t", "trigger_state = 'PAUSED'");
    world.run(99);
    db.set("t", "trigger_state = 'WAITING'");
    world.run(1);
    world.pause_trigger("t").unwrap();
    world.run(99);
    world.resume_trigger("t").unwrap();
    world.run(10);
    assert_eq!(
        (world.starts("t"), db.state("t").as_str()),
        (vec![0, 0, 100, 100, 200, 200], "COMPLETE")
    );
}

fn a_shutdown_leaves_unstarted_shards_for_the_next_start(db: &Db) {
    let build = |builder: quartzite::SchedulerBuilder| {
        builder.workers(3).handler("j", |run| {
            let interrupted = run.sleep(secs(10));
            // The first shard finishes its work in spite of the interrupt.
            if run.shard() == 0 { Ok(()) } else { Ok(interrupted?) }
        })
    };
    let world = World::with(db, build);
    world.add_for(Job::new("j").shards(8), "t", "once");
    world.run(1);
    assert_eq!(world.shutdown(), []);
    let tally = || {
        db.rows("SELECT outcome, count(*), count(DISTINCT shard) FROM quartzite_runs GROUP BY 1 ORDER BY 1")
    };
    assert_eq!(tally(), ["INTERRUPTED|2|2", "PENDING|7|7", "SUCCEEDED|1|1"]);

    world.clock.jump(Duration::from_secs(5));
    World::on(db, world.clock.clone(), quartzite::JobStore::options(), build).run(60);
    assert_eq!(tally(), ["INTERRUPTED|2|2", "SUCCEEDED|8|8"]);
}
