//! Takes a step in the real world.

use quartzite::rusqlite::types::Value;
use quartzite::{Completion, Declined, Error, Fired, IfExists, RunId, RunInfo, Scope, Trigger};

use super::steps::{Reach, Route::*, Step};
use super::terms::{Cell, Draft, Excluded, JobSpec, group, instant, job_key, millis, trigger_key};
use super::world::World;

/// What came of a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Done,
    Refused,
    /// The id of the firing that was made or interrupted.
    Firing(i64),
}

const BAD_JSON: &str = "{oops";

fn reply<T>(result: quartzite::Result<T>) -> Reply {
    match result {
        Ok(_) => Reply::Done,
        Err(Error::Invalid { .. } | Error::NotFound(_) | Error::AlreadyExists(_)) => Reply::Refused,
        Err(error) => panic!("the store failed: {error}"),
    }
}

fn scope(reach: Reach) -> Scope {
    match reach {
        Reach::Trigger(trigger) => Scope::Trigger(trigger_key(trigger)),
        Reach::Job(job) => Scope::Job(job_key(job)),
        Reach::TriggerGroup(index) => Scope::TriggerGroup(group(index)),
        Reach::JobGroup(index) => Scope::JobGroup(group(index)),
        Reach::All => Scope::All,
    }
}

/// The values of a row of `quartzite_pauses`, or else the condition for a pause that has none.
fn sql_scope(reach: Reach) -> Result<String, String> {
    match reach {
        Reach::Trigger(trigger) => Err(named(Some(trigger))),
        Reach::Job(job) => Err(format!("job_name = 'j{job}'")),
        Reach::TriggerGroup(index) => Ok(format!("('trigger_group', '{}')", group(index))),
        Reach::JobGroup(index) => Ok(format!("('job_group', '{}')", group(index))),
        Reach::All => Ok("('all', NULL)".into()),
    }
}

fn named(trigger: Option<usize>) -> String {
    trigger.map_or("true".into(), |trigger| format!("trigger_name = 't{trigger}'"))
}

fn edit(trigger: &mut Trigger, cell: Cell, now: i64) {
    match cell {
        Cell::Schedule(times) => trigger.schedule = times.text(),
        Cell::Zone(zone) => trigger.time_zone = zone.into(),
        Cell::Start(start) => trigger.start_time = Some(instant(now + start)),
        Cell::End(end) => trigger.end_time = end.map(|end| instant(now + end)),
        Cell::Repeats(repeats) => trigger.repeat_count = repeats,
        Cell::UsesCalendar(uses) => trigger.calendar = uses.then(|| "closed".into()),
        Cell::Policy(policy) => trigger.misfire_policy = policy,
        Cell::Job(job) => trigger.job = job_key(job),
        Cell::BadData(bad) => trigger.data = bad.then(|| BAD_JSON.into()),
    }
}

/// An empty string stands for `NULL`, as it does for someone in a table editor. PostgreSQL
/// refuses one for a number.
fn assignment(cell: Cell, now: i64, is_sqlite: bool) -> (&'static str, Vec<Value>) {
    let optional =
        |number: Option<i64>| number.map_or(is_sqlite.then(String::new).into(), Value::from);
    let text = |text: &str| vec![Value::from(text.to_owned())];
    match cell {
        Cell::Schedule(times) => ("schedule = ?", text(&times.text())),
        Cell::Zone(zone) => ("time_zone = ?", text(zone)),
        Cell::Start(start) => ("start_time = ?", vec![millis(now + start).into()]),
        Cell::End(end) => ("end_time = ?", vec![optional(end.map(|end| millis(now + end)))]),
        Cell::Repeats(repeats) => ("repeat_count = ?", vec![optional(repeats.map(i64::from))]),
        Cell::UsesCalendar(uses) => ("calendar_name = ?", text(if uses { "closed" } else { "" })),
        Cell::Policy(policy) => ("misfire_policy = ?", text(&policy.to_string().to_uppercase())),
        Cell::Job(job) => {
            ("job_group = ?, job_name = ?", vec![group(job).into(), format!("j{job}").into()])
        }
        Cell::BadData(bad) => ("job_data = ?", text(if bad { BAD_JSON } else { "" })),
    }
}

impl World {
    pub fn perform(&mut self, step: Step) -> Reply {
        let (store, now, is_sqlite) = (&self.store, self.now, self.sql.is_sqlite());
        let declared = |job| JobSpec::DECLARED.job(job);
        match step {
            Step::StoreJob(job, spec) => reply(store.transaction(|changes| {
                changes.declare_job(declared(job))?;
                changes.store_job(spec.job(job), IfExists::Replace)
            })),
            Step::SetConcurrency(Api, job, concurrency, when_busy) => {
                reply(store.edit_job(job_key(job), |job| {
                    (job.concurrency, job.when_busy) = (concurrency, when_busy);
                }))
            }
            Step::SetConcurrency(Sql, job, concurrency, when_busy) => self.execute(&format!(
                "UPDATE quartzite_jobs SET concurrency = upper('{concurrency}'),
                 when_busy = '{when_busy}' WHERE job_name = 'j{job}'"
            )),
            Step::SpoilJob(job, spoil) => self.execute(&format!(
                "UPDATE quartzite_jobs SET job_data = rtrim(job_data, '!') || '{}'
                 WHERE job_name = 'j{job}'",
                if spoil { "!" } else { "" }
            )),
            Step::RemoveJob(Api, job) => match store.remove_job(job_key(job)) {
                Ok(false) => Reply::Refused,
                result => reply(result),
            },
            Step::RemoveJob(Sql, job) => {
                self.execute(&format!("DELETE FROM quartzite_jobs WHERE job_name = 'j{job}'"))
            }
            Step::SetCalendar(Api, Excluded::Missing) => reply(store.remove_calendar("closed")),
            Step::SetCalendar(Api, excluded) => match excluded.rule().parse() {
                Ok(calendar) => reply(store.store_calendar("closed", calendar)),
                Err(_) => Reply::Refused,
            },
            Step::SetCalendar(Sql, Excluded::Missing) => {
                self.execute("DELETE FROM quartzite_calendars")
            }
            Step::SetCalendar(Sql, excluded) => {
                let rule = excluded.rule();
                match self.execute(&format!("UPDATE quartzite_calendars SET excludes = '{rule}'")) {
                    Reply::Refused => self.execute(&format!(
                        "INSERT INTO quartzite_calendars VALUES ('closed', '{rule}')"
                    )),
                    done => done,
                }
            }

            Step::Add(Api, trigger, draft) => {
                reply(store.schedule(declared(draft.0), draft.trigger(trigger, now)))
            }
            Step::Add(Sql, trigger, draft) => self.insert(false, trigger, draft),
            Step::Replace(Api, trigger, draft) => {
                reply(store.store_trigger(draft.trigger(trigger, now), IfExists::Replace))
            }
            Step::Replace(Sql, trigger, draft) => self.insert(true, trigger, draft),
            Step::Declare(trigger, draft) => {
                let mut trigger = draft.trigger(trigger, now);
                trigger.start_time = None;
                reply(store.declare(declared(draft.0), trigger))
            }
            Step::Remove(Api, trigger) => reply(store.remove_trigger(trigger_key(trigger))),
            Step::Remove(Sql, trigger) => self
                .execute(&format!("DELETE FROM quartzite_triggers WHERE {}", named(Some(trigger)))),
            Step::Edit(Api, trigger, Cell::Schedule(times)) => {
                reply(store.reschedule(trigger_key(trigger), times.text().as_str()))
            }
            Step::Edit(Api, trigger, cell) => {
                reply(store.edit_trigger(trigger_key(trigger), |trigger| edit(trigger, cell, now)))
            }
            Step::Edit(Sql, trigger, cell) => {
                self.update(assignment(cell, now, is_sqlite), Some(trigger))
            }
            Step::EditAll(cell) => self.update(assignment(cell, now, is_sqlite), None),
            Step::SetNext(trigger, next) => {
                let next = next.map(|next| millis(now + next));
                // Writing the value that the cell already holds is no edit.
                let update = "UPDATE quartzite_triggers SET next_fire_time = ?
                              WHERE next_fire_time IS DISTINCT FROM ? AND trigger_name = ?";
                self.execute_with(
                    update,
                    vec![next.into(), next.into(), format!("t{trigger}").into()],
                )
            }
            Step::SetState(trigger, state) => {
                self.update(("trigger_state = ?", vec![state.to_owned().into()]), trigger)
            }
            Step::Mistype(trigger, mistake) => {
                let condition = named(Some(trigger));
                let update = format!("UPDATE quartzite_triggers SET {mistake} WHERE {condition}");
                match self.sql.execute(&update, &[]) {
                    Ok(rows) => assert_eq!(rows, 0, "a mistake was accepted"),
                    Err(error) => assert!(
                        error.contains("must be") || error.contains("type bigint"),
                        "{error}"
                    ),
                }
                Reply::Refused
            }

            Step::Pause(Api, reach) => reply(store.pause(scope(reach))),
            Step::Pause(Sql, reach) => {
                self.execute(&match sql_scope(reach) {
                    Ok(row) => format!("INSERT INTO quartzite_pauses VALUES {row}"),
                    Err(rows) => {
                        format!(
                            "UPDATE quartzite_triggers SET trigger_state = 'PAUSED' WHERE {rows}"
                        )
                    }
                });
                // Repeating a standing pause adds no row, and pauses its scope all the same.
                Reply::Done
            }
            Step::Resume(Api, reach) => reply(store.resume(scope(reach))),
            Step::Resume(Sql, reach) => self.execute(&match sql_scope(reach) {
                Ok(row) => format!(
                    "DELETE FROM quartzite_pauses WHERE (scope, name) IS NOT DISTINCT FROM {row}"
                ),
                Err(rows) => format!(
                    "UPDATE quartzite_triggers SET trigger_state = 'WAITING'
                     WHERE {rows} AND trigger_state LIKE 'PAUSED%'"
                ),
            }),
            Step::FireTrigger(trigger) => fired(store.fire_trigger(trigger_key(trigger))),
            Step::FireJob(job) => fired(store.fire_job(job_key(job))),
            _ => self.drive(step),
        }
    }

    /// The steps that start or end runs. Each waits for all that follows from it, so that no run
    /// starts or ends between steps.
    fn drive(&mut self, step: Step) -> Reply {
        let mut answer = Reply::Done;
        let store = &self.store;
        match step {
            Step::Work(which) => self.work(which),
            Step::Rest => {
                self.rest();
                return answer;
            }
            Step::Calm => self.journal.lock().calm = true,
            Step::InterruptTrigger(trigger) => {
                answer = reply(store.interrupt_trigger(trigger_key(trigger)));
            }
            Step::InterruptJob(job) => answer = reply(store.interrupt_job(job_key(job))),
            Step::InterruptRun(oldest) => {
                // Or a scheduler could cancel the run first, for an edit that it has just noticed.
                self.settle();
                let mut live = self.runs_from(0).into_iter().filter(|run| run.is_live());
                let Some(run) = (if oldest { live.next() } else { live.next_back() }) else {
                    return Reply::Refused;
                };
                store.interrupt_run(RunId(run.id)).unwrap();
                answer = Reply::Firing(run.firing);
            }
            Step::Clock(by) => {
                // SQL cannot read a manual clock, so an edit counts from when it is looked over.
                self.settle();
                self.now += by;
                self.clock.set(instant(self.now));
            }
            Step::Restart(which) => {
                assert_eq!(self.schedulers[which].shutdown(), []);
                self.schedulers[which] = self.scheduler(which);
            }
            Step::Acquire => {
                let acquired =
                    store.acquire_next_triggers(&self.instance, instant(self.now + 1), 2);
                self.acquired.extend(acquired.unwrap());
                return answer;
            }
            Step::Release | Step::Fire => {
                let Some(acquired) = self.acquired.pop_back() else { return Reply::Refused };
                if step == Step::Release {
                    return reply(store.release_acquired_trigger(&self.instance, &acquired));
                }
                match store.trigger_fired(&self.instance, &acquired).unwrap() {
                    Fired::Started(firing) => {
                        let RunInfo { run_id, firing_id, job, trigger, .. } = firing.run();
                        self.journal.lock().begin(run_id.0, firing_id.0, &job, trigger.as_ref());
                        self.firings.push_back(firing);
                    }
                    Fired::Declined(Declined::NotDue) => self.acquired.push_front(acquired),
                    Fired::Declined(_) => {}
                }
            }
            Step::Complete(succeeded) => {
                let Some(firing) = self.firings.pop_front() else { return Reply::Refused };
                self.journal.lock().end(firing.run().run_id.0, Some(succeeded));
                let end =
                    if succeeded { Completion::succeeded() } else { Completion::failed("no") };
                assert!(
                    store.triggered_job_complete(&firing, end).unwrap(),
                    "a result was refused"
                );
            }
            Step::Crash => {
                for firing in self.firings.drain(..) {
                    self.journal.lock().end(firing.run().run_id.0, None);
                }
                self.acquired.clear();
                let dead = self.instance.id().to_owned();
                self.instance = store.register_instance("by-hand", ["work"]).unwrap();
                // A lease is given up on a thread of its own.
                while store.instances().unwrap().iter().any(|one| one.id == dead) {
                    std::thread::sleep(std::time::Duration::from_millis(5));
                }
            }
            _ => unreachable!("{step:?} starts and ends no run"),
        }
        self.settle();
        answer
    }

    /// A statement that changes no row counts as refused.
    fn execute(&self, statement: &str) -> Reply {
        self.execute_with(statement, Vec::new())
    }

    fn execute_with(&self, statement: &str, values: Vec<Value>) -> Reply {
        let rows = self.sql.execute(statement, &values).unwrap();
        if rows > 0 { Reply::Done } else { Reply::Refused }
    }

    fn update(&self, (cells, mut values): (&str, Vec<Value>), trigger: Option<usize>) -> Reply {
        values.extend(trigger.map(|trigger| format!("t{trigger}").into()));
        let condition = if trigger.is_some() { "WHERE trigger_name = ?" } else { "" };
        self.execute_with(&format!("UPDATE quartzite_triggers SET {cells} {condition}"), values)
    }

    fn insert(
        &self,
        replace: bool,
        trigger: usize,
        Draft(job, times, policy, start): Draft,
    ) -> Reply {
        let delete =
            format!("DELETE FROM quartzite_triggers WHERE {}; INSERT", named(Some(trigger)));
        let (verb, end) = match (self.sql.is_sqlite(), replace) {
            (true, true) => ("REPLACE", ""),
            (true, false) => ("INSERT OR IGNORE", ""),
            (false, true) => (delete.as_str(), ""),
            (false, false) => ("INSERT", "ON CONFLICT DO NOTHING"),
        };
        let statement = format!(
            "{verb} INTO quartzite_triggers (trigger_group, trigger_name, job_group, job_name,
                 schedule, misfire_policy, start_time) VALUES (?, ?, ?, ?, ?, ?, ?) {end}"
        );
        let (name, job_name) = (format!("t{trigger}"), format!("j{job}"));
        let texts = [group(trigger), name, group(job), job_name, times.text(), policy.to_string()];
        let start = millis(self.now + start).into();
        self.execute_with(&statement, texts.into_iter().map(Value::from).chain([start]).collect())
    }
}

fn fired(result: quartzite::Result<quartzite::FiringId>) -> Reply {
    result.map_or_else(|error| reply::<()>(Err(error)), |firing| Reply::Firing(firing.0))
}
