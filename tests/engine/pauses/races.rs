//! On PostgreSQL, pauses and resumes that overlap with each other, with inserts and with turns.

use quartzite::postgres::{Client, NoTls};
use quartzite::{Job, MisfirePolicy, Scheduler, Scope, Trigger};

use super::routes::{ROUTES, Route, scopes_over};
use crate::support::{Db, World, eventually, secs};

on_postgres!(
    of_two_overlapping_changes_neither_is_lost,
    a_row_that_is_resumed_while_a_standing_pause_is_being_made_does_not_fire,
    a_trigger_that_is_added_during_a_resume_is_not_left_paused,
    no_run_starts_under_a_pause_while_others_pause_resume_and_insert,
);

/// Makes a change while another's is not committed, and commits that once the change has ended or waits.
fn overlap(db: &Db, uncommitted: &str, change: impl FnOnce(&Db) + Send) {
    let mut other = Client::connect(&db.location, NoTls).unwrap();
    other.batch_execute(&format!("BEGIN; {uncommitted}")).unwrap();
    std::thread::scope(|scope| {
        let changing = scope.spawn(|| change(&db.moved_to(db.location.clone())));
        let waiting =
            "pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
        eventually("it has ended or waits", || changing.is_finished() || db.count(waiting) > 0);
        other.batch_execute("COMMIT").unwrap();
    });
}

fn of_two_overlapping_changes_neither_is_lost(db: &Db) {
    let world = World::new(db);
    world.add("t", "@yearly");
    let [own, _, group, _, all] = &scopes_over("t");
    let statements = [
        (
            own,
            "UPDATE quartzite_triggers SET trigger_state = 'PAUSED'",
            "UPDATE quartzite_triggers SET trigger_state = 'WAITING'",
        ),
        (
            all,
            "INSERT INTO quartzite_pauses (scope) VALUES ('all')",
            "DELETE FROM quartzite_pauses WHERE scope = 'all'",
        ),
    ];
    let check = |left: &[&Scope], case: &str| {
        world.run(0);
        let info = world.trigger("t").unwrap().unwrap();
        let pauses = &info.pauses;
        assert_eq!(Vec::from_iter(pauses.iter().map(|pause| &pause.scope)), left, "{case}");
        // The cell can lag behind a standing pause, as the next test shows.
        assert_eq!(
            info.state.to_string(),
            if left.is_empty() { "WAITING" } else { "PAUSED" },
            "{case}"
        );
        assert!(!left.is_empty() || db.state("t") == "WAITING", "{case}");
    };
    for (theirs, their_pause, their_resume) in statements {
        for ours in [own, group].into_iter().filter(|ours| *ours != theirs) {
            for route in ROUTES {
                let case = format!("{theirs} beside {ours} by {route:?}");
                route.pause(db, &world, ours);
                overlap(db, their_pause, |db| route.resume(db, &world, ours));
                check(&[theirs], &case);
                overlap(db, their_resume, |db| route.pause(db, &world, ours));
                check(&[ours], &case);
                db.sql(their_pause);
                overlap(db, their_resume, |db| route.resume(db, &world, ours));
                check(&[], &case);
            }
        }
    }
}

fn a_row_that_is_resumed_while_a_standing_pause_is_being_made_does_not_fire(db: &Db) {
    let world = World::new(db);
    world.add("t", "0 * * * *");
    world.run(1);
    world.pause_trigger("t").unwrap();
    overlap(db, "INSERT INTO quartzite_pauses (scope) VALUES ('all')", |db| {
        db.set("t", "trigger_state = 'WAITING'");
        world.run(0);
    });
    world.run(3600);
    assert_eq!((db.state("t").as_str(), world.starts("t")), ("PAUSED", vec![0]));
}

fn a_trigger_that_is_added_during_a_resume_is_not_left_paused(db: &Db) {
    let world = World::new(db);
    world.declare_job(Job::new("ok")).unwrap();
    let insert = |name: &str| {
        format!(
            "INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('{name}', 'ok', 'once')"
        )
    };
    for route in ROUTES {
        route.pause(db, &world, &Scope::All);
        overlap(db, &insert(&format!("{route:?} before")), |db| {
            route.resume(db, &world, &Scope::All)
        });
        route.pause(db, &world, &Scope::All);
        overlap(db, "DELETE FROM quartzite_pauses", |db| {
            match route {
                Route::Api => world.add("Api after", "once"),
                Route::Sql => db.sql(&insert("Sql after")),
            }
            // A scheduler must not take the row's pause, which is on its way out, for settled.
            world.run(0);
        });
        world.run(10);
    }
    assert_eq!(db.outcomes("ok"), ["SUCCEEDED"; 4]);
}

fn no_run_starts_under_a_pause_while_others_pause_resume_and_insert(db: &Db) {
    let scheduler = Scheduler::builder(db.open()).handler("ok", |_| Ok(())).build().unwrap();
    let add = |group: &str, name: &str| {
        let behind = Trigger::new((group, name), "every 1ms")
            .unwrap()
            .start_time(scheduler.now() - secs(3600));
        scheduler.declare(Job::new("ok"), behind.misfire_policy(MisfirePolicy::FireAll)).unwrap();
    };
    let runs = |group: &str| db.count(&format!("quartzite_runs WHERE trigger_group = '{group}'"));
    add("held", "t");
    add("free", "t");
    scheduler.start().unwrap();
    let held = Scope::trigger_group("held");
    for route in ROUTES {
        let before = runs("held");
        eventually("it is firing", || runs("held") > before);
        route.pause(db, &scheduler, &held);
        let at_pause = runs("held");
        std::thread::scope(|threads| {
            for scope in [Scope::All, Scope::Job("ok".into()), Scope::Trigger(("held", "t").into())]
            {
                let scheduler = &scheduler;
                threads.spawn(move || {
                    let db = &db.moved_to(db.location.clone());
                    for _ in 0..10 {
                        route.pause(db, scheduler, &scope);
                        route.resume(db, scheduler, &scope);
                    }
                });
            }
            (0..10).for_each(|i| add("held", &format!("{route:?} {i}")));
        });
        let free = runs("free");
        eventually("the other group fires again", || runs("free") > free + 20);
        assert_eq!(runs("held"), at_pause);
        route.resume(db, &scheduler, &held);
        eventually("none is left paused", || {
            db.count("quartzite_triggers WHERE trigger_state LIKE 'PAUSED%'") == 0
        });
    }
}
