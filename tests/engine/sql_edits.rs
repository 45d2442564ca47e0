//! Every edit that an operator can make with plain SQL.

use std::time::Duration;

use quartzite::{Concurrency, Job, Outcome, RunQuery, Trigger, TriggerState};

use crate::support::{Db, World, assert_fails, eventually, secs, t0};

on_every_database!(
    a_row_with_only_the_required_columns_is_scheduled,
    untidy_cells_give_the_same_row_as_clean_ones,
    a_new_schedule_rules_for_a_distant_row_and_an_acquired_one,
    a_due_firing_stays_owed_unless_the_edit_changes_the_schedule_or_excludes_it,
    rewriting_a_row_with_its_own_values_changes_nothing,
    an_edit_revives_a_complete_trigger_but_never_repeats_a_time,
    next_fire_time_fires_then_and_null_means_compute_it,
    a_state_of_complete_ends_a_trigger,
    delete_cancels_pending_runs_and_lets_a_run_finish,
    delete_and_insert_does_not_overlap_the_old_rows_run,
    unknown_keywords_and_times_fail_the_statement,
    one_bad_row_hurts_only_itself_across_a_restart,
    correcting_the_cell_job_or_calendar_is_enough,
    a_row_given_its_next_time_is_checked_by_then,
    a_jobs_new_handler_and_concurrency_take_effect,
    stuck_states_heal_while_running,
    the_api_shows_an_edit_that_no_scheduler_has_seen,
    the_runs_cannot_be_edited,
    the_documented_recipes_work,
    a_once_keeps_its_one_time_through_other_edits,
    a_once_gets_its_second_time_back_when_its_next_time_is_cleared,
);

fn a_row_with_only_the_required_columns_is_scheduled(db: &Db) {
    let world = World::new(db);
    world.run(0);
    db.sql(
        "INSERT INTO quartzite_jobs (job_name) VALUES ('ok');
         INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('t', 'ok', 'EVERY  30 Seconds')",
    );
    eventually("it notices by itself", || world.starts("t") == [0]);
    world.run(60);
    assert_eq!(world.starts("t"), [0, 30, 60]);
    assert_eq!(world.job("ok").unwrap(), Some(Job::new("ok")));
    assert_eq!(
        db.cell("t", "trigger_group, job_group, time_zone, misfire_policy, priority"),
        "DEFAULT|DEFAULT|UTC|smart|5"
    );
}

fn untidy_cells_give_the_same_row_as_clean_ones(db: &Db) {
    let world = World::new(db);
    db.sql(
        "INSERT INTO quartzite_jobs (job_name, job_group, handler, job_data, concurrency, when_busy, shards, on_success)
         VALUES (' ok ', '', '', '', 'Per_Job ', NULL, NULL, '');
         INSERT INTO quartzite_triggers (trigger_name, trigger_group, job_name, job_group, schedule, time_zone, start_time,
             calendar_name, misfire_policy, priority, job_data, trigger_state)
         VALUES ('t ', NULL, ' ok', ' ', ' @Hourly ', '', NULL, '', 'FIRE_ONCE', NULL, ' ', ' Paused')",
    );
    assert_eq!(world.job("ok").unwrap(), Some(Job::new("ok").concurrency(Concurrency::PerJob)));
    let cells =
        "trigger_group, job_name, job_group, time_zone, misfire_policy, priority, trigger_state";
    assert_eq!(db.cell("t", cells), "DEFAULT|ok|DEFAULT|UTC|fire_once|5|PAUSED");
    assert_eq!(
        db.count(
            "quartzite_triggers WHERE calendar_name IS NULL AND job_data IS NULL AND start_time > 0"
        ),
        1
    );
    db.set("t", "trigger_state = 'waiting', time_zone = ' asia/kolkata'");
    world.run(1800);
    assert_eq!((db.state("t").as_str(), world.starts("t")), ("WAITING", vec![1800]));
}

fn a_new_schedule_rules_for_a_distant_row_and_an_acquired_one(db: &Db) {
    let world = World::new(db);
    world.add("distant", "0 0 0 1 1 ? 2099");
    world.add("acquired", "10 * * * * ?");
    world.clock.run_for(&world, Duration::from_millis(9_980));
    assert_eq!(db.state("acquired"), "ACQUIRED");
    db.sql("UPDATE quartzite_triggers SET schedule = '30 * * * * ?'");
    eventually("it notices by itself", || {
        db.count(&format!("quartzite_triggers WHERE next_fire_time = {}", World::millis(30))) == 2
    });
    world.run(85);
    assert_eq!((world.starts("distant"), world.starts("acquired")), (vec![30, 90], vec![30, 90]));
}

fn a_due_firing_stays_owed_unless_the_edit_changes_the_schedule_or_excludes_it(db: &Db) {
    let world = World::new(db);
    let edits = [
        ("bounds", format!("end_time = {}", World::millis(999_999)), true),
        ("other_day", "calendar_name = 'sunday'".into(), true),
        ("priority", "priority = 1".into(), true),
        ("schedule", "schedule = '0 1,23 * * *'".into(), false),
        ("zone", "time_zone = 'Europe/Berlin'".into(), false),
        ("calendar", "calendar_name = 'monday'".into(), false),
        ("start", format!("start_time = {}", World::millis(4000)), false),
    ];
    world.store_calendar("sunday", "SUN".parse().unwrap()).unwrap();
    world.store_calendar("monday", "MON".parse().unwrap()).unwrap();
    edits.iter().for_each(|(name, ..)| world.add(name, "0 1 * * *"));
    let world = world.restart(db, secs(7200));
    edits.iter().for_each(|(name, edit, _)| db.set(name, edit));
    world.run(0);
    for (name, _, owed) in edits {
        assert_eq!(
            world.scheduled(name, Outcome::Succeeded),
            if owed { vec![3600] } else { vec![] },
            "{name}"
        );
        assert!(world.next(name) > Some(7200), "{name}");
    }
}

fn rewriting_a_row_with_its_own_values_changes_nothing(db: &Db) {
    let world = World::new(db);
    world.add("t", "0 1 * * *");
    let world = world.restart(db, secs(7200));
    db.set("t", "schedule = schedule, time_zone = '', start_time = start_time, next_fire_time = next_fire_time, trigger_state = trigger_state");
    world.run(0);
    assert_eq!(world.scheduled("t", Outcome::Succeeded), [3600]);
}

fn an_edit_revives_a_complete_trigger_but_never_repeats_a_time(db: &Db) {
    let world = World::new(db);
    world
        .declare(Job::new("ok"), Trigger::new("counted", "every 10s").unwrap().repeat_count(1))
        .unwrap();
    world.add("once", "once");
    world.run(10);
    db.set("counted", "repeat_count = 3");
    db.set("once", &format!("end_time = {}", World::millis(500)));
    world.run(50);
    assert_eq!((world.starts("counted"), world.starts("once")), (vec![0, 10, 20, 30], vec![0]));
    db.set("once", &format!("start_time = {}", World::millis(90)));
    world.run(60);
    assert_eq!((world.starts("once"), db.state("once").as_str()), (vec![0, 90], "COMPLETE"));
}

fn next_fire_time_fires_then_and_null_means_compute_it(db: &Db) {
    let world = World::new(db);
    world.add("complete", "once");
    world.add("hourly", "@hourly");
    world.add("cleared", "@hourly");
    world.schedule(Job::new("ok"), Trigger::once("brought_forward", t0() + secs(500))).unwrap();
    world.run(0);
    db.sql(&format!("UPDATE quartzite_triggers SET next_fire_time = {}", World::millis(7)));
    db.set("cleared", "next_fire_time = NULL");
    world.run(3600);
    assert_eq!(world.starts("complete"), [0, 7]);
    assert_eq!(world.starts("hourly"), [0, 7, 3600]);
    assert_eq!(world.starts("cleared"), [0, 3600]);
    assert_eq!(world.starts("brought_forward"), [7]);
}

fn a_state_of_complete_ends_a_trigger(db: &Db) {
    let world = World::new(db);
    world.add("t", "every 1s");
    world.run(0);
    db.set("t", "trigger_state = 'complete'");
    world.run(5);
    assert_eq!((db.state("t").as_str(), world.starts("t")), ("COMPLETE", vec![0]));
}

fn delete_cancels_pending_runs_and_lets_a_run_finish(db: &Db) {
    let world = World::with(db, |builder| builder.workers(1));
    world.add_for(World::sleeper("j", 10).shards(3), "t", "every 1h");
    world.run(1);
    db.sql("DELETE FROM quartzite_triggers");
    assert_eq!(db.outcomes("j"), ["RUNNING", "CANCELLED", "CANCELLED"]);
    world.run(7200);
    assert_eq!(db.outcomes("j"), ["SUCCEEDED", "CANCELLED", "CANCELLED"]);
    assert_eq!(world.health().unwrap().pending_runs, 0);
}

fn delete_and_insert_does_not_overlap_the_old_rows_run(db: &Db) {
    let world = World::new(db);
    world.add_for(World::sleeper("j", 10), "t", "every 1h");
    world.run(1);
    db.sql("DELETE FROM quartzite_triggers; INSERT INTO quartzite_triggers (trigger_name, job_name, schedule) VALUES ('t', 'j', 'once')");
    world.run(30);
    assert_eq!(world.starts("t"), [0, 10]);
}

fn unknown_keywords_and_times_fail_the_statement(db: &Db) {
    let world = World::new(db);
    world.add("t", "@daily");
    let before = db.rows("SELECT * FROM quartzite_triggers");
    let set = |assignment: &str| db.try_sql(&format!("UPDATE quartzite_triggers SET {assignment}"));
    assert_fails(
        set("trigger_state = 'WATING'"),
        "WAITING, PAUSED, ACQUIRED, BLOCKED, PAUSED_BLOCKED, ERROR or COMPLETE",
    );
    assert_fails(set("misfire_policy = 'ignore'"), "smart, fire_once, skip, fire_all or restart");
    assert_fails(set("repeat_count = -1"), "NULL for no limit");
    for column in ["start_time", "end_time", "next_fire_time"] {
        assert_fails(set(&format!("{column} = 1900000000")), "Unix milliseconds");
        assert_fails(set(&format!("{column} = 1900000000000000")), "Unix milliseconds");
        assert!(set(&format!("{column} = '2031-03-04 09:00'")).is_err());
    }
    assert_fails(
        db.try_sql("UPDATE quartzite_jobs SET concurrency = 'serial'"),
        "allow, per_trigger or per_job",
    );
    assert_fails(
        db.try_sql("UPDATE quartzite_jobs SET when_busy = 'queue'"),
        "wait, skip or replace",
    );
    assert_fails(db.try_sql("UPDATE quartzite_jobs SET timeout_ms = 0"), "NULL for no limit");
    assert_eq!(db.rows("SELECT * FROM quartzite_triggers"), before);
}

fn one_bad_row_hurts_only_itself_across_a_restart(db: &Db) {
    let world = World::new(db);
    (0..20).for_each(|i| world.add(&format!("t{i}"), "* * * * *"));
    db.set("t7", "schedule = '0 25 * * *'");
    let world = world.restart(db, Duration::ZERO);
    (0..20).for_each(|i| world.add(&format!("t{i}"), "* * * * *"));
    world.run(60);
    assert_eq!(db.outcomes("ok").len(), 38);
    assert_eq!(db.state("t7"), "ERROR");
    assert!(db.cell("t7", "error").contains("hour") && db.cell("t7", "error").contains("25"));
}

fn correcting_the_cell_job_or_calendar_is_enough(db: &Db) {
    let world = World::new(db);
    world.add("t", "* * * * *");
    let trigger = |assignment| format!("UPDATE quartzite_triggers SET {assignment}");
    let job = |assignment| format!("UPDATE quartzite_jobs SET {assignment}");
    let cases = [
        (trigger("schedule = 'often'"), "has 1 field", trigger("schedule = '* * * * *'")),
        (trigger("schedule = '0 0 31 2 *'"), "never fires", trigger("schedule = '* * * * *'")),
        (trigger("time_zone = 'Europe/Atlantis'"), "Atlantis", trigger("time_zone = 'UTC'")),
        (trigger("job_data = '{oops'"), "not valid JSON", trigger("job_data = ''")),
        (
            trigger("job_name = 'later'"),
            "job later does not exist",
            "INSERT INTO quartzite_jobs (job_name, handler) VALUES ('later', 'ok')".into(),
        ),
        (
            job("job_data = '[1,'"),
            "job later: the job_data is not valid JSON",
            job("job_data = '[1]'"),
        ),
        (job("shard_parameters = '5=x'"), "out of range", job("shard_parameters = NULL")),
        (
            "DELETE FROM quartzite_jobs".into(),
            "does not exist",
            "INSERT INTO quartzite_jobs (job_name, handler) VALUES ('later', 'ok')".into(),
        ),
        (
            trigger("calendar_name = 'c'"),
            "calendar c does not exist",
            "INSERT INTO quartzite_calendars (calendar_name, excludes) VALUES ('c', 'SUN')".into(),
        ),
        (
            "UPDATE quartzite_calendars SET excludes = 'Caturday'".into(),
            "calendar c: ",
            "UPDATE quartzite_calendars SET excludes = 'sat'".into(),
        ),
    ];
    for (mistake, reason, correction) in cases {
        db.sql(&mistake);
        let runs = world.starts("t").len();
        world.run(90);
        assert_eq!((db.state("t").as_str(), world.starts("t").len()), ("ERROR", runs), "{mistake}");
        assert!(db.cell("t", "error").contains(reason), "{mistake}: {}", db.cell("t", "error"));
        db.sql(&correction);
        world.run(90);
        assert_eq!(db.cell("t", "trigger_state, error"), "WAITING|", "{correction}");
        assert!(world.starts("t").len() > runs, "{correction}");
    }
}

fn a_row_given_its_next_time_is_checked_by_then(db: &Db) {
    let world = World::new(db);
    world.declare_job(Job::new("ok")).unwrap();
    db.sql(&format!(
        "INSERT INTO quartzite_triggers (trigger_name, job_name, schedule, next_fire_time)
         VALUES ('good', 'ok', 'once', {0}), ('bad', 'ok', 'never', {0}), ('jobless', 'nope', 'once', {0})",
        World::millis(10)
    ));
    world.run(9);
    assert_eq!(db.state("good"), "WAITING");
    world.run(1);
    assert_eq!(
        ["good", "bad", "jobless"].map(|name| db.state(name)),
        ["COMPLETE", "ERROR", "ERROR"]
    );
}

fn a_jobs_new_handler_and_concurrency_take_effect(db: &Db) {
    let world = World::new(db);
    let job = || World::sleeper("j", 10).handler("unknown");
    world.add_for(job(), "a", "once");
    world.add_for(job(), "b", "once");
    world.fire_job("j").unwrap();
    world.run(5);
    db.sql("UPDATE quartzite_jobs SET handler = 'sleep', concurrency = 'PER_JOB'");
    world.run(60);
    let mut starts: Vec<_> =
        world.history(RunQuery::new()).iter().map(|run| run.started_time.unwrap()).collect();
    starts.sort();
    assert_eq!(starts, [5, 15, 25].map(|seconds| t0() + secs(seconds)));
}

fn stuck_states_heal_while_running(db: &Db) {
    let world = World::new(db);
    let stuck = ["ACQUIRED", "BLOCKED", "PAUSED_BLOCKED"];
    stuck.iter().for_each(|name| world.add(name, "0 9 * * *"));
    world.run(0);
    // The second form passes for a write by a scheduler, so only the sweep can find it.
    let edit = "UPDATE quartzite_triggers SET trigger_state = trigger_name";
    let disguised = match db.location.starts_with("postgres:") {
        true => format!("BEGIN; SET LOCAL quartzite.own = on; {edit}; COMMIT"),
        false => format!("{edit}, revision = revision + 1"),
    };
    for statement in [edit, &disguised] {
        db.sql(statement);
        eventually("they heal", || {
            stuck.map(|name| db.state(name)) == ["WAITING", "WAITING", "PAUSED"]
        });
    }
}

fn the_api_shows_an_edit_that_no_scheduler_has_seen(db: &Db) {
    let world = World::new(db);
    world.add("t", "@daily");
    db.set("t", "schedule = '15 * * * *'");
    assert_eq!(world.next("t"), Some(900));
    db.set("t", "schedule = 'x'");
    assert_eq!(world.trigger("t").unwrap().unwrap().state, TriggerState::Error);
    assert_fails(world.edit_trigger("t", |trigger| trigger.priority = 1), "trigger t: ");
    world.reschedule("t", "@hourly").unwrap();
    assert_eq!(db.cell("t", "trigger_state, error, priority"), "WAITING||5");
}

fn the_runs_cannot_be_edited(db: &Db) {
    let world = World::new(db);
    world.add("t", "once");
    world.run(0);
    assert!(db.try_sql("UPDATE quartzite_runs SET outcome = 'FAILED'").is_err());
    assert!(db.try_sql("DELETE FROM quartzite_runs").is_err());
    assert_eq!(db.outcomes("ok"), ["SUCCEEDED"]);
}

fn the_documented_recipes_work(db: &Db) {
    let world = World::with(db, |builder| builder.handler("mail", |_| Ok(())));
    let page = include_str!("../../docs/editing-rows.md");
    db.sql(page.split_once("```sql").unwrap().1.split_once("```").unwrap().0);
    world.run(86_400);
    assert_eq!(world.starts("nightly"), [3 * 3600]);
}

fn a_once_keeps_its_one_time_through_other_edits(db: &Db) {
    let world = World::new(db);
    world.store_calendar("c", "SUN".parse().unwrap()).unwrap();
    for (name, start) in [("postponed", 0), ("brought_forward", 500), ("excluded", 0)] {
        world
            .schedule(Job::new("ok"), Trigger::once(name, t0() + secs(start)).calendar("c"))
            .unwrap();
    }
    for (name, next) in [("postponed", 900), ("brought_forward", 0), ("excluded", 86_400)] {
        db.set(name, &format!("next_fire_time = {}", World::millis(next)));
    }
    world.run(1);
    world.store_calendar("c", "TUE".parse().unwrap()).unwrap();
    db.sql(&format!("UPDATE quartzite_triggers SET end_time = {}", World::millis(999_999)));
    world.run(1000);
    assert_eq!((world.starts("postponed"), world.starts("brought_forward")), (vec![900], vec![0]));
    assert_eq!(db.state("excluded"), "ERROR");
    world.store_calendar("c", "WED".parse().unwrap()).unwrap();
    world.run(86_400);
    assert_eq!(world.starts("excluded"), [86_400]);
}

fn a_once_gets_its_second_time_back_when_its_next_time_is_cleared(db: &Db) {
    let world = World::new(db);
    world.schedule(Job::new("ok"), Trigger::once("t", t0())).unwrap();
    world.run(1);
    db.set("t", &format!("start_time = {}", World::millis(50)));
    world.run(1);
    db.set("t", "next_fire_time = NULL");
    world.run(100);
    assert_eq!(world.starts("t"), [0, 50]);
}
