//! Listeners and vetoes.

use std::sync::mpsc::channel;

use quartzite::{Event, IfExists, Job, Trigger};

use crate::support::{Db, World, secs, t0};

on_every_database!(
    a_listener_hears_everything_in_order_beside_one_that_panics,
    a_stuck_listener_stalls_nothing_and_is_told_what_it_missed,
    a_listener_hears_what_a_call_on_its_store_commits,
    a_veto_skips_the_run,
);

fn describe(event: &Event) -> String {
    match event {
        Event::TriggerFired { trigger, .. } => format!("fired {trigger}"),
        Event::TriggerSkipped { trigger, .. } => format!("skipped {trigger}"),
        Event::TriggerError { trigger, .. } => format!("error {trigger}"),
        Event::TriggerCompleted { trigger, .. } => format!("completed {trigger}"),
        Event::RunStarted(run) | Event::RunFinished(run) => format!("run {}", run.outcome),
        Event::FiringFinished(cause) => format!("firing {}", cause.outcome),
        other => format!("{other:?}"),
    }
}

fn a_listener_hears_everything_in_order_beside_one_that_panics(db: &Db) {
    let (send, heard) = channel();
    let world = World::with(db, |builder| {
        builder
            .listener(|_| panic!("deaf"))
            .listener(move |event| send.send(describe(event)).unwrap())
    });
    world.add_for(Job::new("fail").max_retries(1), "a", "once");
    world.run(5);
    world
        .schedule(
            Job::new("ok"),
            Trigger::once("b", t0() - secs(600)).misfire_policy(quartzite::MisfirePolicy::Skip),
        )
        .unwrap();
    world.run(0);
    db.set("b", "schedule = '?'");
    world.run(0);
    world.standby();
    drop(world);
    let expected = "Started, fired a, run RUNNING, run FAILED, run RUNNING, run FAILED, firing FAILED, completed a, \
                    run SKIPPED, skipped b, completed b, error b, Standby, ShuttingDown, Stopped";
    assert_eq!(heard.iter().collect::<Vec<_>>().join(", "), expected);
}

fn a_stuck_listener_stalls_nothing_and_is_told_what_it_missed(db: &Db) {
    let ((release, gate), (send, heard)) = (channel::<()>(), channel());
    let world = World::with(db, |builder| {
        builder.listener(move |event| {
            gate.recv().ok();
            send.send(if let Event::Dropped(count) = event { Err(*count) } else { Ok(()) })
                .unwrap();
        })
    });
    world.declare_job(Job::new("ok")).unwrap();
    world
        .store_triggers(
            (0..1500).map(|i| Trigger::once(format!("t{i}"), t0()).job("ok")),
            IfExists::Fail,
        )
        .unwrap();
    world.run(0);
    assert_eq!(db.outcomes("ok").len(), 1500);
    world.shutdown();
    drop(release);
    let heard: Vec<_> = heard.iter().collect();
    let (delivered, dropped) = (
        heard.iter().flatten().count() as u64,
        heard.iter().filter_map(|one| one.err()).sum::<u64>(),
    );
    assert!(delivered <= 4097);
    assert_eq!(delivered + dropped, 1500 * 5 + 3);
}

fn a_listener_hears_what_a_call_on_its_store_commits(db: &Db) {
    let (send, heard) = channel();
    let world = World::with(db, |builder| {
        builder.listener(move |event| send.send(describe(event)).unwrap())
    });
    world.add_for(Job::new("fail").max_retries(1), "a", "once");
    world.run(0);
    let undone = world.transaction(|changes| {
        changes.interrupt_trigger("a")?;
        changes.interrupt_trigger("missing")
    });
    assert!(undone.is_err());
    world.interrupt_trigger("a").unwrap();
    drop(world);
    let expected = "Started, fired a, run RUNNING, run FAILED, \
                    run CANCELLED, firing CANCELLED, completed a, ShuttingDown, Stopped";
    assert_eq!(heard.iter().collect::<Vec<_>>().join(", "), expected);
}

fn a_veto_skips_the_run(db: &Db) {
    let world = World::with(db, |builder| {
        builder.veto(|run| match run.job().key.name() {
            "fail" => Some("not today".into()),
            "risky" => panic!("undecided"),
            _ => None,
        })
    });
    world.add_for(Job::new("fail").max_retries(3), "a", "once");
    world.add_for(Job::new("risky").handler("ok"), "b", "once");
    world.add("c", "once");
    world.run(60);
    let runs = db.rows("SELECT outcome, error FROM quartzite_runs ORDER BY trigger_name");
    assert_eq!(
        runs,
        ["SKIPPED|vetoed: not today", "FAILED|a veto panicked: undecided", "SUCCEEDED|"]
    );
}
