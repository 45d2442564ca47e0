//! Queues that an instance does not take or that are paused, and what the health says of them.

use quartzite::{Enqueue, Job, ProblemKind, Queue, Scheduler, Scope, Trigger};

use super::fixtures::{backlog, start_of, starts};
use crate::support::{Db, World, assert_fails};

on_every_database!(
    an_instance_takes_only_its_queues_and_the_health_names_the_others,
    a_backlog_behind_a_limit_is_not_overdue,
    a_pause_of_a_queue_holds_its_triggers_and_runs_and_no_others,
    work_that_is_moved_out_of_a_paused_queue_runs,
);

fn problems(world: &World) -> Vec<ProblemKind> {
    world.health().unwrap().problems.iter().map(|problem| problem.kind).collect()
}

fn an_instance_takes_only_its_queues_and_the_health_names_the_others(db: &Db) {
    let none = Scheduler::builder(db.open()).handler("ok", |_| Ok(())).queues([""]);
    assert_fails(none.build().map(drop), "list of queues is empty");
    let world = World::with(db, |builder| builder.queues(["mail", "DEFAULT"]));
    for queue in ["default", "mail", "video"] {
        let job = Job::new(queue).handler("ok").queue(queue);
        backlog(&world, job.clone(), 1);
        world.add_for(job, queue, "once");
    }
    world.run(1);
    assert_eq!(["default", "mail", "video"].map(|job| starts(&world, job).len()), [2, 2, 0]);
    assert_eq!(problems(&world), [ProblemKind::UnservedQueues]);
    assert!(world.health().unwrap().problems[0].to_string().contains("video"));
    assert_eq!(world.instances().unwrap()[0].queues.as_ref().unwrap().len(), 2);

    let world = world.restart(db, std::time::Duration::ZERO);
    world.run(0);
    assert_eq!((starts(&world, "video"), problems(&world)), (vec![1, 1], vec![]));
}

fn a_backlog_behind_a_limit_is_not_overdue(db: &Db) {
    let world = World::with(db, |builder| builder.workers(2));
    world.store_queue(Queue::new("slots").max_running(1)).unwrap();
    world.store_queue(Queue::new("rate").rate("1/h").unwrap()).unwrap();
    for job in [World::sleeper("long", 1000).queue("slots"), Job::new("ok").queue("rate")] {
        backlog(&world, job.clone(), 3);
        world.add_for(job.clone(), job.key.name(), "once");
    }
    world.run(300);
    assert_eq!(problems(&world), []);
    backlog(&world, World::sleeper("unlimited", 1000), 2);
    world.run(300);
    assert_eq!(problems(&world), [ProblemKind::OverdueRuns]);
}

fn a_pause_of_a_queue_holds_its_triggers_and_runs_and_no_others(db: &Db) {
    let world = World::new(db);
    type Change<'a> = &'a dyn Fn(&str);
    let routes: [[Change; 2]; 2] = [
        [&|name| _ = world.pause(Scope::queue(name)).unwrap(), &|name| {
            _ = world.lift(Scope::queue(name)).unwrap()
        }],
        [
            &|name| {
                db.sql(&format!(
                    "INSERT INTO quartzite_pauses (scope, name) VALUES ('queue', '{name}')"
                ))
            },
            &|_| db.sql("DELETE FROM quartzite_pauses"),
        ],
    ];
    for ((name, began), [pause, resume]) in [("api", 0), ("sql", 10)].into_iter().zip(routes) {
        let job = Job::new(name).handler("ok").queue(name);
        world.standby();
        backlog(&world, job.clone(), 100);
        world.add_for(job.clone(), name, "once");
        pause(name);
        world.start().unwrap();
        assert_eq!(db.state(name), "PAUSED");
        db.sql(&format!("INSERT INTO quartzite_enqueue (job_name) VALUES ('{name}')"));
        world.add_for(job.clone(), &format!("{name} later"), "once");
        world.enqueue(Enqueue::new(name).queue("other")).unwrap();
        let elsewhere = Trigger::new(format!("{name} other"), "once").unwrap().queue("other");
        world.schedule(job, elsewhere).unwrap();
        world.run(10);
        assert_eq!((starts(&world, name), problems(&world)), (vec![began; 2], vec![]));
        resume(name);
        world.run(0);
        assert_eq!(starts(&world, name)[2..], [began + 10; 103]);
    }
}

fn work_that_is_moved_out_of_a_paused_queue_runs(db: &Db) {
    let world = World::new(db);
    let job = Job::new("ok").queue("held");
    let firing = backlog(&world, job.clone(), 1)[0];
    world.add_for(job, "t", "every 20s");
    world.pause(Scope::queue("held")).unwrap();
    world.run(5);
    db.sql("UPDATE quartzite_jobs SET queue = NULL");
    world.run(5);
    assert_eq!((start_of(&world, firing), world.starts("t")), (Some(5), vec![5]));
    db.set("t", "queue = 'held'");
    assert_eq!(db.state("t"), "PAUSED");
    world.run(60);
    assert_eq!(world.starts("t"), [5]);
}
