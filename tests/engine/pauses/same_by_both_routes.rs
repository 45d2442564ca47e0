//! The same changes by the API and by SQL leave the same rows, runs and record.

use std::collections::BTreeSet;

use fastrand::Rng;
use quartzite::{IfExists, Job, MisfirePolicy, Scope, Trigger};

use super::routes::{Route, record, role, row_of, world_that_keeps_its_record};
use crate::support::{Db, World, t0};

on_every_database!(the_same_changes_by_the_api_and_by_sql_leave_the_same_rows_and_record);

const GROUPS: [&str; 2] = ["DEFAULT", "g"];
const JOBS: [(&str, &str); 3] = [("DEFAULT", "j"), ("g", "j"), ("g", "k")];
const SCHEDULES: [&str; 4] = ["every 20s", "every 45s", "0 * * * * ?", "once"];

/// One store, which is changed by one route. Two that get the same random numbers take the same steps.
struct Side<'a> {
    db: &'a Db,
    world: World,
    route: Route,
    random: Rng,
    calendar: BTreeSet<&'static str>,
}

impl<'a> Side<'a> {
    fn new(db: &'a Db, route: Route, seed: u64) -> Self {
        let world = world_that_keeps_its_record(db);
        world.store_calendar("c", "SUN".parse().unwrap()).unwrap();
        Self { db, world, route, random: Rng::with_seed(seed), calendar: ["SUN"].into() }
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    /// Makes a change by this side's route, and returns its SQL.
    fn change<T>(&self, call: impl FnOnce(&World) -> quartzite::Result<T>, sql: String) -> String {
        match self.route {
            Route::Api => _ = call(&self.world).expect(&sql),
            Route::Sql => self.db.sql(&sql),
        }
        sql
    }

    /// Takes a random step, and says what it was.
    fn step(&mut self) -> String {
        let key = (self.pick(&GROUPS), self.pick(&["a", "b"]));
        let job = self.pick(&JOBS);
        let schedule = self.pick(&SCHEDULES);
        let (group, own) = (self.pick(&GROUPS), Scope::Trigger(key.into()));
        let scope = self.pick(&[
            own.clone(),
            own.clone(),
            Scope::Job(job.into()),
            Scope::trigger_group(group),
            Scope::job_group(group),
            Scope::All,
        ]);
        let (trigger_row, job_row) =
            (row_of(&own), format!("job_group = '{}' AND job_name = '{}'", job.0, job.1));
        let set =
            |cells: String| format!("UPDATE quartzite_triggers SET {cells} WHERE {trigger_row}");
        if self.world.job(job).unwrap().is_none() {
            return self.change(
                |world| world.store_job(Job::new(job).handler("ok"), IfExists::Fail),
                format!("INSERT INTO quartzite_jobs (job_group, job_name, handler) VALUES ('{}', '{}', 'ok')", job.0, job.1),
            );
        }
        if self.world.trigger(key).unwrap().is_none() {
            return self.change(
                |world| world.store_trigger(Trigger::new(key, schedule)?.job(job).start_time(t0()), IfExists::Fail),
                format!(
                    "INSERT INTO quartzite_triggers (trigger_group, trigger_name, job_group, job_name, schedule, start_time)
                     VALUES ('{}', '{}', '{}', '{}', '{schedule}', {})",
                    key.0, key.1, job.0, job.1, World::millis(0)
                ),
            );
        }
        match self.random.u8(..24) {
            0..5 => {
                let reason = self.pick(&[None, Some("a bug"), Some("unpaid")]);
                let until = self.pick(&[None, Some(30_000), Some(90_000)]).map(|length| self.world.now().timestamp_millis() + length);
                self.route.pause_with(self.db, &self.world, &scope, reason, until);
                format!("pause {scope} for {reason:?} until {until:?}")
            }
            5..15 => {
                self.route.resume(self.db, &self.world, &scope);
                format!("resume {scope}")
            }
            15 => self.change(|world| world.reschedule(key, schedule), set(format!("schedule = '{schedule}'"))),
            16 => self.change(
                |world| world.edit_trigger(key, |trigger| trigger.job = job.into()),
                set(format!("job_group = '{}', job_name = '{}'", job.0, job.1)),
            ),
            17 | 18 => {
                let policy = self.pick(&[MisfirePolicy::Skip, MisfirePolicy::FireAll, MisfirePolicy::Smart]);
                let number = self.random.i32(4..7);
                self.change(
                    |world| world.edit_trigger(key, |trigger| (trigger.misfire_policy, trigger.priority, trigger.data) = (policy, number, Some(number.to_string()))),
                    set(format!("misfire_policy = '{policy}', priority = {number}, job_data = '{number}'")),
                )
            }
            19 => {
                let (zone, calendar) = (self.pick(&["UTC", "Asia/Tokyo"]), self.pick(&[None, Some("c")]));
                self.change(
                    |world| world.edit_trigger(key, |trigger| (trigger.time_zone, trigger.calendar) = (zone.into(), calendar.map(Into::into))),
                    set(format!("time_zone = '{zone}', calendar_name = '{}'", calendar.unwrap_or_default())),
                )
            }
            20 => {
                let (retries, recover) = (self.random.u32(..3), self.random.bool());
                self.change(
                    |world| world.edit_job(job, |job| (job.max_retries, job.recover, job.data) = (retries, recover, Some(retries.to_string()))),
                    format!("UPDATE quartzite_jobs SET max_retries = {retries}, recover = {}, job_data = '{retries}' WHERE {job_row}", u8::from(recover)),
                )
            }
            21 => {
                let rule = self.pick(&["SAT", "2031-12-25"]);
                let sql = if self.calendar.remove(rule) {
                    format!("DELETE FROM quartzite_calendars WHERE excludes = '{rule}'")
                } else {
                    self.calendar.insert(rule);
                    format!("INSERT INTO quartzite_calendars (calendar_name, excludes) VALUES ('c', '{rule}')")
                };
                let rules = Vec::from_iter(self.calendar.clone()).join("; ");
                self.change(|world| world.store_calendar("c", rules.parse().unwrap()), sql)
            }
            22 => self.change(|world| world.remove_trigger(key), format!("DELETE FROM quartzite_triggers WHERE {trigger_row}")),
            _ => self.change(
                |world| world.remove_job(job),
                format!("DELETE FROM quartzite_triggers WHERE {job_row}; DELETE FROM quartzite_jobs WHERE {job_row}"),
            ),
        }
    }

    /// Each list is sorted, since one statement may go through its rows in any order.
    fn contents(&self) -> Vec<Vec<String>> {
        let tables = [
            "SELECT trigger_group, trigger_name, job_group, job_name, schedule, time_zone, start_time, calendar_name, misfire_policy, priority,
                    job_data, trigger_state, next_fire_time, prev_fire_time, error, reason, paused_by, until_time, pause_is_inherited
             FROM quartzite_triggers",
            "SELECT job_group, job_name, handler, job_data, recover, max_retries FROM quartzite_jobs",
            "SELECT scope, name, reason, paused_by, until_time FROM quartzite_pauses",
            "SELECT calendar_name, excludes FROM quartzite_calendars",
            "SELECT trigger_group, trigger_name, scheduled_time, started_time, outcome, error FROM quartzite_runs",
        ];
        let mut lists = Vec::from(tables.map(|sql| self.db.rows(sql)));
        lists.push(record(self.db));
        lists.iter_mut().for_each(|list| list.sort());
        lists
    }
}

fn another_like(db: &Db) -> Db {
    match role(db) {
        #[cfg(feature = "postgres")]
        Some(_) => Db::postgres(""),
        _ => Db::sqlite(""),
    }
}

fn the_same_changes_by_the_api_and_by_sql_leave_the_same_rows_and_record(db: &Db) {
    let mut actions = BTreeSet::new();
    for seed in 0..2 {
        let (first, second) = (another_like(db), another_like(db));
        let mut sides = [Side::new(&first, Route::Api, seed), Side::new(&second, Route::Sql, seed)];
        for number in 0..120 {
            let [(step, by_api), (_, by_sql)] = sides.each_mut().map(|side| {
                let step = side.step();
                side.world.run(7);
                (step, side.contents())
            });
            for (by_api, by_sql) in by_api.iter().zip(&by_sql) {
                let only = |these: &[String], others: &[String]| {
                    Vec::from_iter(these.iter().filter(|row| !others.contains(row)).cloned())
                };
                assert!(
                    by_api == by_sql,
                    "seed {seed}, step {number}: {step}\nonly by the API: {:#?}\nonly by SQL: {:#?}",
                    only(by_api, by_sql),
                    only(by_sql, by_api)
                );
            }
        }
        actions.extend(second.rows("SELECT DISTINCT action, source FROM quartzite_changes"));
    }
    assert_eq!(
        Vec::from_iter(actions),
        ["edit|api", "edit|sql", "pause|sql", "remove|sql", "resume|scheduler", "resume|sql"]
    );
}
