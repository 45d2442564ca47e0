//! The statements of a turn must find their rows through the right index, with no scan and no sort.

use crate::store::driver::sqlite::{Sqlite, lanes, streams, triggers};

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
        let mut explain = connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}")).unwrap();
        let steps = explain.raw_query().mapped(|row| row.get::<_, String>(3));
        let plan = steps.map(Result::unwrap).collect::<Vec<_>>().join("; ");
        assert!(
            plan.contains(search) && !plan.contains("SCAN") && !plan.contains("TEMP B-TREE"),
            "{sql}\n{plan}"
        );
    }
}
