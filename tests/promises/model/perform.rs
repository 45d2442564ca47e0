//! Takes a step in the real world.

use quartzite::rusqlite::types::Value;
use quartzite::{
    Cancellation, Completion, Declined, Enqueue, Error, Fired, FiringId, IfExists, IfPending,
    Pause, Queue, Resume, Resumed, RunId, RunInfo, Trigger,
};

use super::steps::{Route, Route::*, Step, Wish};
use super::terms::{
    Cell, Draft, Excluded, JobSpec, Limits, Reach, Request, group, instant, job_key, millis,
    queue_name, scope, trigger_key,
};
use super::world::World;

/// What came of a step.
#[derive(Debug, PartialEq)]
pub enum Reply {
    Done,
    Refused,
    /// The id of the firing that was made or interrupted.
    Firing(i64),
    Count(usize),
    Resumed(Resumed),
}

impl Reply {
    pub fn firing(&self) -> Option<i64> {
        if let Self::Firing(id) = self { Some(*id) } else { None }
    }
}

const BAD_JSON: &str = "{oops";

fn reply<T>(result: quartzite::Result<T>) -> Reply {
    answer(result, |_| Reply::Done)
}

fn answer<T>(result: quartzite::Result<T>, wrap: impl FnOnce(T) -> Reply) -> Reply {
    match result {
        Ok(value) => wrap(value),
        Err(Error::Invalid { .. } | Error::NotFound(_) | Error::AlreadyExists(_)) => Reply::Refused,
        Err(error) => panic!("the store failed: {error}"),
    }
}

/// The `scope` and `name` of a row of `quartzite_pauses`.
fn pause_row(reach: Reach) -> String {
    match reach {
        Reach::Trigger(_) => unreachable!("a trigger's own pause is in its row"),
        Reach::Job(job) => format!("'job', '{}'", job_key(job)),
        Reach::TriggerGroup(index) => format!("'trigger_group', '{}'", group(index)),
        Reach::JobGroup(index) => format!("'job_group', '{}'", group(index)),
        Reach::Queue(index) => format!("'queue', '{}'", queue_name(index)),
        Reach::All => "'all', NULL".into(),
    }
}

fn pause_named(reach: Reach) -> String {
    format!("(scope, name) IS NOT DISTINCT FROM ({})", pause_row(reach))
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
        // SQL cannot read a manual clock, so only a scheduler can tell it that a pause has ended.
        if let Step::Pause(Sql, ..)
        | Step::Resume(Sql, _)
        | Step::SetEnd(..)
        | Step::SetState(..)
        | Step::Regroup(_) = step
        {
            self.end_outage();
        }
        let groups = self.groups;
        let key = |trigger| trigger_key(trigger, &groups);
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
                reply(store.schedule(declared(draft.0), draft.trigger(key(trigger), now)))
            }
            Step::Add(Sql, trigger, draft) => self.insert(false, trigger, draft),
            Step::Replace(Api, trigger, draft) => {
                reply(store.store_trigger(draft.trigger(key(trigger), now), IfExists::Replace))
            }
            Step::Replace(Sql, trigger, draft) => self.insert(true, trigger, draft),
            Step::Declare(trigger, draft) => {
                let mut trigger = draft.trigger(key(trigger), now);
                trigger.start_time = None;
                reply(store.declare(declared(draft.0), trigger))
            }
            Step::DeclareEmpty(index) => {
                answer(store.declare_group(&group(index), []), Reply::Count)
            }
            Step::Regroup(trigger) => {
                let other = 1 - groups[trigger];
                let reply =
                    self.update(("trigger_group = ?", vec![group(other).into()]), Some(trigger));
                if reply == Reply::Done {
                    self.groups[trigger] = other;
                }
                reply
            }
            Step::Remove(Api, trigger) => reply(store.remove_trigger(key(trigger))),
            Step::Remove(Sql, trigger) => self
                .execute(&format!("DELETE FROM quartzite_triggers WHERE {}", named(Some(trigger)))),
            Step::Edit(Api, trigger, Cell::Schedule(times)) => {
                reply(store.reschedule(key(trigger), times.text().as_str()))
            }
            Step::Edit(Api, trigger, cell) => {
                reply(store.edit_trigger(key(trigger), |trigger| edit(trigger, cell, now)))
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

            Step::Pause(Api, reach, Wish { reason, by, lasts }) => {
                let pause = Pause::new(scope(reach, &groups)).reason(reason.unwrap_or_default());
                let pause = lasts
                    .into_iter()
                    .fold(pause, |pause, length| pause.until(instant(now + length)));
                answer(store.acting_as(by.unwrap_or_default()).pause(pause), Reply::Count)
            }
            Step::Pause(Sql, reach, wish) => self.pause_by_sql(reach, wish),
            Step::SetEnd(reach, length) => {
                let (table, row) = match reach {
                    Reach::Trigger(trigger) => ("quartzite_triggers", named(Some(trigger))),
                    _ => ("quartzite_pauses", pause_named(reach)),
                };
                self.execute_with(
                    &format!(
                        "UPDATE {table} SET until_time = ? WHERE {row} AND until_time IS NOT NULL"
                    ),
                    vec![length.map(|length| millis(now + length)).into()],
                )
            }
            Step::Resume(Api, reach) => answer(store.resume(scope(reach, &groups)), Reply::Count),
            Step::Resume(Sql, Reach::Trigger(trigger)) => {
                self.perform(Step::SetState(Some(trigger), "WAITING"))
            }
            Step::Resume(Sql, reach) => {
                self.execute(&format!("DELETE FROM quartzite_pauses WHERE {}", pause_named(reach)))
            }
            Step::Lift(reach, lift) => {
                let resume = Resume::new(scope(reach, &groups));
                let resume = if lift.force { resume.force() } else { resume };
                let resume = if lift.skip_missed { resume.skip_missed() } else { resume };
                answer(store.lift(resume), Reply::Resumed)
            }
Step::SetLimits(Api, queue, Limits { max_running, rate }) => {
let mut queue = Queue::new(queue_name(queue));
(queue.max_running, queue.rate) = (max_running, rate.map(|rate| format!("{rate}/s").parse().unwrap()));
reply(store.store_queue(queue)) }
Step::SetLimits(Sql, queue, Limits { max_running, rate }) => self.execute_with(
                "INSERT INTO quartzite_queues (queue_name, max_running, rate) VALUES (?, ?, ?)
                 ON CONFLICT (queue_name) DO UPDATE SET max_running = excluded.max_running, rate = excluded.rate",
vec![queue_name(queue).to_owned().into(), max_running.into(), rate.map(|rate| format!("{rate}/s")).into()]),
Step::RemoveLimits(Api, queue) => reply(store.remove_queue(queue_name(queue))),
Step::RemoveLimits(Sql, queue) => self.execute(&format!("DELETE FROM quartzite_queues WHERE queue_name = '{}'", queue_name(queue))),
Step::Enqueue(route, request) => self.enqueue(route, request),
            Step::FireTrigger(trigger) => fired(store.fire_trigger(key(trigger))),
            Step::FireJob(job) => fired(store.fire_job(job_key(job))),
            _ => self.drive(step),
        }
    }

    /// The steps that start or end runs. Each waits for all that follows from it, so that no run
    /// starts or ends between steps.
    fn drive(&mut self, step: Step) -> Reply {
        if step != Step::Acquire {
            self.end_outage();
        }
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
                answer = reply(store.interrupt_trigger(trigger_key(trigger, &self.groups)));
            }
            Step::InterruptJob(job) => answer = reply(store.interrupt_job(job_key(job))),
            Step::InterruptRun(oldest) | Step::Cancel(oldest) => {
                // Or a scheduler could cancel the run first, for an edit that it has just noticed.
                self.settle();
                let mut live = self.runs_from(0).into_iter().filter(|run| run.is_live());
                let Some(run) = (if oldest { live.next() } else { live.next_back() }) else {
                    return Reply::Refused;
                };
                if step == Step::Cancel(oldest) {
                    let is_going =
                        self.journal.lock().going.values().any(|one| one.firing == run.firing);
                    let expected =
                        if is_going { Cancellation::TooLate } else { Cancellation::Cancelled };
                    assert_eq!(store.cancel(FiringId(run.firing)).unwrap(), expected);
                    if is_going {
                        return Reply::Refused;
                    }
                } else {
                    store.interrupt_run(RunId(run.id)).unwrap();
                }
                answer = Reply::Firing(run.firing);
            }
            Step::Clock(by) => {
                // SQL cannot read a manual clock, so an edit counts from when it is looked over.
                self.settle();
                self.now += by;
                self.clock.set(instant(self.now));
            }
            Step::Outage(length) => {
                self.settle();
                // Standby keeps each from taking up what the other leaves.
                for scheduler in self.schedulers.drain(..) {
                    assert_eq!(scheduler.shutdown(), []);
                }
                self.now += length;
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
                    Fired::Declined(Declined::NotDue | Declined::Limited) => {
                        self.acquired.push_front(acquired)
                    }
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

    fn enqueue(&self, route: Route, Request { job, queue, due, key, replaces }: Request) -> Reply {
        let if_pending = if replaces { IfPending::Replace } else { IfPending::Keep };
        let queue = queue.map_or("", queue_name);
        if route == Api {
            let request = Enqueue::new(job_key(job))
                .at(instant(self.now + due))
                .queue(queue)
                .if_pending(if_pending);
            return fired(self.store.enqueue(key.into_iter().fold(request, Enqueue::unique)));
        }
        let (key, due) = (key.unwrap_or_default(), millis(self.now + due));
        let insert = format!(
            "INSERT INTO quartzite_enqueue (job_group, job_name, queue, due_time, unique_key, if_pending)
             VALUES ('{}', 'j{job}', '{queue}', {due}, '{key}', '{if_pending}')", group(job));
        if let Err(error) = self.sql.execute(&insert, &[]) {
            assert!(error.contains("no such job"), "{error}");
            return Reply::Refused;
        }
        let query = format!(
            "SELECT max(firing_id) FROM quartzite_enqueue
             WHERE job_name = 'j{job}' AND coalesce(unique_key, '') = '{key}'"
        );
        Reply::Firing(self.sql.rows(&query, &[])[0][0].as_ref().unwrap().parse().unwrap())
    }

    fn pause_by_sql(&self, reach: Reach, Wish { reason, by, lasts }: Wish) -> Reply {
        let text = |text: Option<&str>| Value::from(text.map(String::from));
        let until = Value::from(lasts.map(|length| millis(self.now + length)));
        let cells = [("reason", text(reason)), ("paused_by", text(by)), ("until_time", until)];
        if let Reach::Trigger(trigger) = reach {
            let given = cells.into_iter().filter(|(_, value)| *value != Value::Null);
            let (terms, values): (String, _) =
                given.map(|(cell, value)| (format!(", {cell} = ?"), value)).unzip();
            return self
                .update((&format!("trigger_state = 'PAUSED'{terms}"), values), Some(trigger));
        }
        let insert = format!(
            "INSERT INTO quartzite_pauses (scope, name, reason, paused_by, until_time) VALUES ({}, ?, ?, ?)",
            pause_row(reach)
        );
        match self.sql.execute(&insert, &cells.map(|(_, value)| value)) {
            Ok(_) => Reply::Done,
            Err(error) if error.contains("no such job") => Reply::Refused,
            Err(error) => panic!("a pause failed: {error}"),
        }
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
        let texts = [
            group(self.groups[trigger]),
            name,
            group(job),
            job_name,
            times.text(),
            policy.to_string(),
        ];
        let start = millis(self.now + start).into();
        self.execute_with(&statement, texts.into_iter().map(Value::from).chain([start]).collect())
    }
}

fn fired(result: quartzite::Result<quartzite::FiringId>) -> Reply {
    answer(result, |firing| Reply::Firing(firing.0))
}
