//! Short sequences that random steps seldom hit, and that have broken a promise.

use quartzite::MisfirePolicy::{FireAll, FireOnce};
use quartzite::{Concurrency, WhenBusy};

use super::play;
use super::steps::{Lift, Route::*, Step, Step::*, Wish};
use super::terms::{Cell, Draft, Excluded, JobSpec, Reach, Times, ZONES, instant};
use super::world::World;
use crate::operator::Database::Sqlite;

#[track_caller]
fn assert_holds(steps: &[Step]) {
    if let Err(violation) = play(Sqlite, steps) {
        panic!("{violation}");
    }
}

#[test]
fn retries_of_one_firing_that_waited_their_turn_run_side_by_side() {
    let concurrency = Concurrency::PerJob;
    let job =
        JobSpec { concurrency, takes: 3, fails: 2, retries: 1, shards: 2, ..JobSpec::DECLARED };
    assert_holds(&[
        StoreJob(0, job),
        FireJob(0),
        Rest,
        FireJob(0),
        // The first firing fails, and the second starts during its back-off.
        Clock(3),
        Rest,
        Clock(1),
        Rest,
        Clock(2),
        Rest,
    ]);
}

#[test]
fn a_forced_resume_holds_for_a_trigger_that_sql_has_just_revived() {
    assert_holds(&[
        Add(Api, 0, Draft(0, Times::Once, FireOnce, 0)),
        Rest,
        Pause(Api, Reach::All, Wish::PLAIN),
        SetNext(0, Some(3)),
        Step::Lift(Reach::Trigger(0), Lift::FORCED),
    ]);
}

/// The model counts only a firing's scheduled time as fired, so this looks for itself.
#[test]
fn times_that_were_caught_up_do_not_come_back_after_the_clock_steps_back() {
    let mut world = World::new(Sqlite);
    let add = Add(Api, 0, Draft(0, Times::Every(3), FireOnce, 0));
    for step in [add, Clock(10), Rest, Clock(-8), Edit(Api, 0, Cell::End(Some(60)))] {
        world.perform(step);
    }
    assert_eq!(world.triggers()[&0].next_fire_time, Some(instant(12)));
}

#[test]
fn a_time_that_an_edit_has_excluded_stays_out_when_the_job_changes() {
    let mut world = World::new(Sqlite);
    let add = Add(Api, 0, Draft(0, Times::Cron(5), FireOnce, 1));
    let edit_job = StoreJob(0, JobSpec { retries: 1, ..JobSpec::DECLARED });
    for step in [add, Clock(5), Edit(Sql, 0, Cell::End(Some(-1))), Rest, edit_job, Rest] {
        world.perform(step);
    }
    // Left with no time at all, the trigger raises an alarm.
    let fired = world.runs_from(0).into_iter().find(|run| run.job == 0 && run.started.is_some());
    assert_eq!(fired, None);
}

#[test]
fn a_retry_that_waited_for_a_run_of_its_triggers_new_job_starts_after_it() {
    assert_holds(&[
        StoreJob(0, JobSpec { fails: 1, retries: 1, ..JobSpec::DECLARED }),
        StoreJob(1, JobSpec { concurrency: Concurrency::PerJob, takes: 3, ..JobSpec::DECLARED }),
        Add(Api, 0, Draft(0, Times::Once, FireOnce, 0)),
        Rest,
        Edit(Api, 0, Cell::Job(1)),
        FireTrigger(0),
        Rest,
        Clock(1),
        Rest,
        Clock(2),
        Rest,
    ]);
}

#[test]
fn a_trigger_that_is_busy_under_its_old_job_and_its_new_one_drops_each_time_once() {
    let slow = JobSpec { takes: 9, ..JobSpec::DECLARED };
    let skipping = JobSpec { concurrency: Concurrency::PerJob, when_busy: WhenBusy::Skip, ..slow };
    assert_holds(&[
        StoreJob(0, slow),
        StoreJob(1, skipping),
        Add(Api, 0, Draft(0, Times::Every(3), FireOnce, 0)),
        FireJob(1),
        Work(0),
        Edit(Sql, 0, Cell::Job(1)),
        Work(0),
        Clock(3),
        Work(0),
    ]);
}

#[test]
fn a_once_that_was_given_a_second_time_keeps_it_when_its_next_time_is_cleared() {
    let zone = Cell::Zone(ZONES[1]);
    for clears in [SetNext(0, None), Edit(Sql, 0, zone), Edit(Api, 0, zone)] {
        let once = Add(Api, 0, Draft(0, Times::Once, FireOnce, 0));
        assert_holds(&[once, Rest, Edit(Api, 0, Cell::Start(3)), clears, Clock(3), Rest]);
    }
}

#[test]
fn a_schedule_that_was_once_for_a_moment_does_not_catch_up_from_its_start() {
    assert_holds(&[
        Add(Api, 0, Draft(0, Times::Cron(10), FireAll, 0)),
        Work(0),
        Clock(7),
        Edit(Sql, 0, Cell::Schedule(Times::Once)),
        Edit(Sql, 0, Cell::Schedule(Times::Every(3))),
    ]);
}

#[test]
fn a_once_whose_second_time_is_excluded_fires_when_the_calendar_allows_it() {
    assert_holds(&[
        SetCalendar(Api, Excluded::Seconds(10, 19)),
        Add(Api, 0, Draft(0, Times::Once, FireOnce, 0)),
        Edit(Sql, 0, Cell::UsesCalendar(true)),
        Rest,
        Edit(Sql, 0, Cell::Start(12)),
        Rest,
        SetCalendar(Sql, Excluded::Seconds(31, 40)),
        Clock(12),
        Rest,
    ]);
}

#[test]
fn a_faulty_schedule_that_was_once_for_a_while_does_not_catch_up_from_its_start() {
    assert_holds(&[
        Add(Api, 0, Draft(0, Times::Cron(10), FireAll, -5)),
        EditAll(Cell::Zone("Mars/Olympus")),
        EditAll(Cell::Schedule(Times::Once)),
        Clock(2),
        EditAll(Cell::Schedule(Times::Every(7))),
        EditAll(Cell::Zone(ZONES[1])),
    ]);
}

#[test]
fn a_finished_trigger_that_leaves_a_faulty_job_leaves_its_groups_pause_too() {
    assert_holds(&[
        Add(Api, 0, Draft(1, Times::Once, FireOnce, 0)),
        Rest,
        Pause(Sql, Reach::JobGroup(1), Wish::PLAIN),
        SpoilJob(1, true),
        Declare(0, Draft(0, Times::Every(3), FireOnce, 0)),
    ]);
}

#[test]
fn shards_that_waited_for_an_overlapping_firing_start_when_it_ends() {
    let wide = JobSpec { takes: 8, shards: 6, ..JobSpec::DECLARED };
    assert_holds(&[
        Add(Api, 0, Draft(0, Times::Once, FireOnce, 0)),
        StoreJob(0, wide),
        FireJob(0),
        Acquire,
        Work(0),
        StoreJob(0, JobSpec::DECLARED),
        Acquire,
        Fire,
        SetConcurrency(Api, 0, Concurrency::PerJob, WhenBusy::Wait),
        Rest,
        Complete(true),
        Rest,
    ]);
}

#[test]
fn a_scheduler_in_standby_replaces_no_run() {
    let (concurrency, when_busy) = (Concurrency::PerJob, WhenBusy::Replace);
    let job = JobSpec { concurrency, when_busy, takes: 8, shards: 2, ..JobSpec::DECLARED };
    let mut world = World::new(Sqlite);
    world.perform(StoreJob(0, job));
    world.perform(FireJob(0));
    // Both its workers are taken when it goes into standby.
    world.work(0);
    world.perform(FireJob(0));
    world.settle();
    assert_eq!(world.journal.lock().going.len(), 2);
}

#[test]
fn a_forced_resume_holds_for_a_trigger_that_sql_revived_just_before_the_pause() {
    for route in [Api, Sql] {
        assert_holds(&[
            Add(Api, 0, Draft(0, Times::Once, FireOnce, 0)),
            Rest,
            EditAll(Cell::Start(3)),
            Pause(route, Reach::All, Wish::PLAIN),
            Step::Lift(Reach::TriggerGroup(0), Lift::FORCED),
        ]);
    }
}

#[test]
fn a_shard_does_not_join_its_firing_while_another_that_it_may_not_overlap_is_going() {
    assert_holds(&[
        StoreJob(0, JobSpec { takes: 8, ..JobSpec::DECLARED }),
        FireJob(0),
        Work(0),
        StoreJob(0, JobSpec { takes: 8, shards: 4, ..JobSpec::DECLARED }),
        FireJob(0),
        Work(0),
        SetConcurrency(Api, 0, Concurrency::PerJob, WhenBusy::Wait),
        Rest,
    ]);
}

#[test]
fn a_resume_drops_no_time_that_is_still_to_come_after_the_clock_steps_back() {
    assert_holds(&[
        Add(Api, 0, Draft(0, Times::Cron(5), FireOnce, 2)),
        Pause(Api, Reach::All, Wish::PLAIN),
        Clock(65),
        Step::Lift(Reach::All, Lift { skip_missed: true, ..Lift::PLAIN }),
        Clock(-9),
        Rest,
        Clock(4),
        Rest,
    ]);
}

#[test]
fn removing_a_paused_trigger_cancels_the_chained_run_that_it_held() {
    for route in [Api, Sql] {
        assert_holds(&[
            StoreJob(2, JobSpec::DECLARED),
            StoreJob(0, JobSpec { takes: 3, on_success: true, ..JobSpec::DECLARED }),
            Add(Api, 0, Draft(0, Times::Every(7), FireOnce, 0)),
            Rest,
            Pause(route, Reach::Trigger(0), Wish::PLAIN),
            Clock(3),
            Rest,
            Remove(route, 0),
            Rest,
        ]);
    }
}

#[test]
fn a_pause_that_ended_with_no_scheduler_running_holds_nothing() {
    let brief = Wish { lasts: Some(2), ..Wish::PLAIN };
    let own = Reach::Trigger(0);
    for reach in [own, Reach::Job(0), Reach::All] {
        for next in [DeclareEmpty(0), Pause(Api, reach, Wish::PLAIN), Step::Lift(own, Lift::FORCED)]
        {
            let declare = Declare(0, Draft(0, Times::Every(3), FireOnce, 0));
            assert_holds(&[declare, Pause(Api, reach, brief), Outage(5), next, Rest]);
        }
    }
}

#[test]
fn a_resume_does_not_count_on_a_trigger_whose_job_sql_has_just_spoilt() {
    for reach in [Reach::Trigger(0), Reach::All] {
        assert_holds(&[
            Add(Api, 0, Draft(0, Times::Every(3), FireOnce, 0)),
            Pause(Api, Reach::Trigger(0), Wish::PLAIN),
            Rest,
            Outage(1),
            SpoilJob(0, true),
            Step::Lift(reach, Lift::FORCED),
        ]);
    }
}
