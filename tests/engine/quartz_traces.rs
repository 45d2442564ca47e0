//! Replays traces recorded from Quartz 2.3.2's `JobStoreTX`, and compares every state.

use std::collections::{BTreeMap, HashMap};

use quartzite::testing::ManualClock;
use quartzite::{
    Acquired, Clock, Completion, Concurrency, Error, Fired, Firing, IfExists, Job, JobStore, Key,
    MisfirePolicy, Resume, Scope, Trigger, TriggerQuery,
};
use serde_json::{Value, json};

use crate::support::{Db, time};

on_every_database!(every_trace_gives_the_same_states_as_quartz);

fn every_trace_gives_the_same_states_as_quartz(db: &Db) {
    let clock = ManualClock::new(time("2020-01-01T00:00:00Z"));
    let store = JobStore::options().clock(clock.clone()).open(&db.location).unwrap();
    let traces: Vec<Value> = include_str!("../data/states.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(traces.len(), 150);
    for (number, trace) in traces.iter().enumerate() {
        clock.set(time("2020-01-01T00:00:00Z"));
        replay(db, &store, &clock, trace, number + 1);
    }
}

fn replay(db: &Db, store: &JobStore, clock: &ManualClock, trace: &Value, number: usize) {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let triggers: HashMap<String, Trigger> = (trace["triggers"].as_array().unwrap().iter())
        .map(|spec| {
            let trigger = Trigger::new(
                (text(&spec["group"]), text(&spec["name"])),
                format!("every {}ms", spec["interval_ms"]),
            )
            .unwrap()
            .job(text(&spec["job"]))
            .start_time(time(&text(&spec["start"])))
            .misfire_policy(MisfirePolicy::FireAll);
            (text(&spec["name"]), trigger)
        })
        .collect();
    store.store_job(Job::new("plain").concurrency(Concurrency::Allow), IfExists::Fail).unwrap();
    store.store_job(Job::new("serial").concurrency(Concurrency::PerJob), IfExists::Fail).unwrap();
    let instance = store.register_instance("trace", ["plain", "serial"]).unwrap();
    let mut acquired: HashMap<Key, Acquired> = HashMap::new();
    let mut running: HashMap<Key, Vec<Firing>> = HashMap::new();
    // Quartz says nothing when asked to pause a trigger that is not stored.
    let if_stored =
        |result: quartzite::Result<()>| assert!(matches!(result, Ok(_) | Err(Error::NotFound(_))));
    let force = |scope| store.lift(Resume::new(scope).force()).map(drop);
    let done = |result: quartzite::Result<usize>| _ = result.unwrap();

    for (index, step) in trace["steps"].as_array().unwrap().iter().enumerate() {
        let trigger = || triggers[&text(&step["trigger"])].clone();
        let key = || trigger().key;
        let mut result = Value::Null;
        match text(&step["op"]).as_str() {
            "store_trigger" => {
                let if_exists =
                    if step["replace"] == true { IfExists::Replace } else { IfExists::Fail };
                // Quartz starts a trigger afresh even if it is given the same definition again. Here
                // that takes another start time.
                if if_exists == IfExists::Replace {
                    let moved = trigger().start_time(time("8000-01-01T00:00:00Z"));
                    store.store_trigger(moved, if_exists).unwrap();
                }
                result = match store.store_trigger(trigger(), if_exists) {
                    Err(Error::AlreadyExists(_)) => json!("exists"),
                    other => other.map(|()| json!("ok")).unwrap(),
                };
            }
            "remove_trigger" => result = json!(store.remove_trigger(key()).unwrap()),
            "pause_trigger" => if_stored(store.pause_trigger(key()).map(drop)),
            "resume_trigger" => if_stored(force(Scope::Trigger(key()))),
            // Quartz pauses the triggers that the job has now. Our pause of a job also catches later ones.
            "pause_job" => {
                for info in store.triggers(&TriggerQuery::new().job(text(&step["job"]))).unwrap() {
                    store.pause_trigger(info.trigger.key).unwrap();
                }
            }
            "resume_job" => force(Scope::Job(text(&step["job"]).into())).unwrap(),
            "pause_group" => done(store.pause(Scope::trigger_group(text(&step["group"])))),
            "resume_group" => force(Scope::trigger_group(text(&step["group"]))).unwrap(),
            "pause_all" => done(store.pause(Scope::All)),
            "resume_all" => force(Scope::All).unwrap(),
            "sql_pause" => db.set(key().name(), "trigger_state = 'PAUSED'"),
            "acquire_next_triggers" => {
                if let Some(one) = store
                    .acquire_next_triggers(&instance, time("9000-01-01T00:00:00Z"), 1)
                    .unwrap()
                    .pop()
                {
                    result = json!(one.key().name());
                    acquired.insert(one.key().clone(), one);
                }
            }
            "release_acquired_trigger" => {
                store.release_acquired_trigger(&instance, &acquired[&key()]).unwrap()
            }
            "trigger_fired" => {
                let one = &acquired[&key()];
                clock.set(clock.now().max(one.fire_time()));
                match store.trigger_fired(&instance, one).unwrap() {
                    Fired::Started(firing) => {
                        result = json!(firing.run().scheduled_time);
                        running.entry(key()).or_default().push(firing);
                    }
                    Fired::Declined(_) => store.release_acquired_trigger(&instance, one).unwrap(),
                }
            }
            "triggered_job_complete" => {
                let firing = running.get_mut(&key()).unwrap().remove(0);
                assert!(store.triggered_job_complete(&firing, Completion::succeeded()).unwrap());
            }
            other => panic!("unknown op {other}"),
        }
        let listed = store.triggers(&TriggerQuery::new()).unwrap();
        let states: BTreeMap<_, _> =
            listed.iter().map(|info| (info.trigger.key.name(), info.state)).collect();
        assert_eq!(
            (&result, &json!(states)),
            (&step["result"], &step["states"]),
            "trace {number}, step {index}: {step}"
        );
    }

    for firing in running.into_values().flatten() {
        store.triggered_job_complete(&firing, Completion::succeeded()).unwrap();
    }
    force(Scope::All).unwrap();
    assert!(store.remove_job("plain").unwrap() && store.remove_job("serial").unwrap());
}
