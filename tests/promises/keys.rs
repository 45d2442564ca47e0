//! Callers in several processes enqueue one key at the same moment, by the API and by SQL.

use std::collections::BTreeSet;
use std::sync::Barrier;

use quartzite::{Enqueue, IfPending, Job, JobStore};

use crate::child::{self, Child, Part, patiently};
use crate::operator::{Database, Operator};

const TEST: &str = "keys::sixteen_callers_that_enqueue_one_key_get_one_pending_run";
const PROCESSES: u64 = 4;
const CALLERS_PER_PROCESS: usize = 4;
const ROUNDS: usize = 30;

/// In some rounds all keep, in some all replace, and in the others they disagree.
fn policy(round: usize, caller: usize) -> IfPending {
    let choice = if round % 3 == 2 { caller / 2 } else { round % 3 };
    [IfPending::Keep, IfPending::Replace][choice]
}

/// Each caller has a connection of its own, and enqueues once for each line that the parent sends.
fn be_a_child(Part { location, name, orders }: Part) {
    let start = Barrier::new(CALLERS_PER_PROCESS + 1);
    let call = |caller: usize| {
        let (store, sql) = (JobStore::open(&location).unwrap(), Operator::connect(&location));
        println!("ready");
        for round in 0..ROUNDS {
            let (key, data) = (format!("doc-{round}"), format!("{name}/{caller}"));
            let policy = policy(round, caller);
            start.wait();
            if caller.is_multiple_of(2) {
                let request = Enqueue::new("reindex").data(&data).unwrap();
                let request = request.unique(key).if_pending(policy);
                println!("enqueued {data} {}", patiently(|| store.enqueue(request.clone())));
            } else {
                let insert =
                    "INSERT INTO quartzite_enqueue (job_name, job_data, unique_key, if_pending)
                              VALUES ('reindex', ?, ?, ?)";
                let values = [format!("{data:?}"), key, policy.to_string()];
                sql.execute(insert, &values.map(Into::into)).unwrap();
                println!("enqueued {data}");
            }
        }
    };
    std::thread::scope(|scope| {
        for caller in 0..CALLERS_PER_PROCESS {
            scope.spawn(move || call(caller));
        }
        orders.iter().for_each(|_| _ = start.wait());
    });
}

fn race(database: Database) {
    let sql = Operator::new(database);
    let store = JobStore::open(&sql.location).unwrap();
    store.declare_job(Job::new("reindex")).unwrap();
    let children =
        Vec::from_iter((0..PROCESSES).map(|name| Child::spawn(TEST, &sql.location, name)));
    let hear_all = |word| -> Vec<String> {
        let callers = children.iter().flat_map(|child| [child; CALLERS_PER_PROCESS]);
        callers.map(|child| child.hear(&[word])).collect()
    };
    hear_all("ready");
    for round in 0..ROUNDS {
        children.iter().for_each(|child| child.tell("go"));
        let answers = hear_all("enqueued");
        let query = "SELECT firing_id, job_data FROM quartzite_enqueue WHERE unique_key = ?";
        let rows = sql.rows(query, &[format!("doc-{round}").into()]);
        let [row] = rows.as_slice() else { panic!("round {round} left {rows:?}") };
        let [firing, data] = [0, 1].map(|column| row[column].as_deref().unwrap());

        let words =
            |place| answers.iter().filter_map(move |line| line.split_whitespace().nth(place));
        assert_eq!(BTreeSet::from_iter(words(2)), [firing].into(), "the API names that firing");
        assert!(words(1).any(|given| format!("{given:?}") == data), "no caller gave {data}");
    }
    let outcomes = sql.rows("SELECT outcome FROM quartzite_runs", &[]);
    assert_eq!(outcomes, vec![[Some("PENDING".to_owned())]; ROUNDS]);
}

#[test]
fn sixteen_callers_that_enqueue_one_key_get_one_pending_run() {
    child::part().map_or_else(|| race(Database::Sqlite), be_a_child);
}

#[cfg(feature = "postgres")]
#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn sixteen_callers_that_enqueue_one_key_get_one_pending_run_on_postgres() {
    race(Database::Postgres);
}
