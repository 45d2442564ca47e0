//! The statements of a turn must find their rows through the right index, with no scan and no sort.

use crate::rusqlite::Connection;
use crate::store::driver::sqlite::indexes::may_come_due;
use crate::store::driver::sqlite::{Sqlite, lanes, streams, triggers};
use crate::store::driver::streams::{RUN_HEADS, trigger_heads};

fn plan(connection: &Connection, sql: &str) -> String {
    let mut explain = connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
    let steps = explain.raw_query().mapped(|row| row.get::<_, String>(3));
    steps.map(Result::unwrap).collect::<Vec<_>>().join("; ")
}

#[test]
fn finding_the_next_stream_seeks_past_the_whole_of_the_last() {
    let sqlite = Sqlite::in_memory().unwrap();
    let triggers = trigger_heads(may_come_due!());
    for (heads, search) in [
        (triggers.as_str(), "((job_handler,run_queue,run_priority)>(?,?,?))"),
        (RUN_HEADS, "(wait_reason=? AND (handler,queue,priority,is_urgent)>(?,?,?,?))"),
    ] {
        let sql = format!("{heads} SELECT id FROM heads");
        let plan = plan(&sqlite.writer.lock(), &sql);
        assert!(plan.contains(search) && !plan.contains("TEMP B-TREE"), "{sql}\n{plan}");
    }
}

#[test]
fn each_hot_statement_searches_its_index() {
    let sqlite = Sqlite::in_memory().unwrap();
    let connection = sqlite.writer.lock();
    for (sql, search) in [
        (
            streams::DUE_TRIGGERS,
            "quartzite_triggers_due (job_handler=? AND run_queue=? AND run_priority=? AND next_fire_time>? AND next_fire_time<?)",
        ),
        (
            streams::NEXT_TRIGGER,
            "quartzite_triggers_due (job_handler=? AND run_queue=? AND run_priority=?",
        ),
        (triggers::BY_IDS, "INTEGER PRIMARY KEY (rowid>? AND rowid<?)"),
        (triggers::FIRED, "INTEGER PRIMARY KEY (rowid>? AND rowid<?)"),
        (triggers::BY_KEY, "(trigger_group=? AND trigger_name=?)"),
        (triggers::EDITED, "quartzite_triggers_edited (edit>?)"),
        (triggers::IN_STATE, "quartzite_triggers_state (trigger_state=? AND <expr>=? AND rowid>?)"),
        (triggers::ACQUIRED_BY, "quartzite_triggers_state (trigger_state=?)"),
        (triggers::SIBLINGS, "quartzite_triggers_serial (serial_job=? AND trigger_state=?"),
        (triggers::SOONEST_SIBLING, "quartzite_triggers_serial (serial_job=? AND trigger_state=?"),
        (
            streams::DUE_RUNS,
            "quartzite_pending_runs_due (wait_reason=? AND handler=? AND queue=? AND priority=? AND is_urgent=? AND due_time<?)",
        ),
        (
            streams::NEXT_RUN,
            "quartzite_pending_runs_due (wait_reason=? AND handler=? AND queue=? AND priority=? AND is_urgent=?)",
        ),
        (
            lanes::PENDING_OF_TRIGGER,
            "quartzite_pending_runs_trigger (trigger_id=? AND wait_reason=?)",
        ),
        (
            lanes::PENDING_OF_JOB,
            "quartzite_pending_runs_job (job_group=? AND job_name=? AND wait_reason=?)",
        ),
    ] {
        let plan = plan(&connection, sql);
        assert!(
            plan.contains(search) && !plan.contains("SCAN") && !plan.contains("TEMP B-TREE"),
            "{sql}\n{plan}"
        );
    }
}
