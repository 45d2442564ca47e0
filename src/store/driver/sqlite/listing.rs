//! Lists triggers in the order of their keys, through whichever index suits the filters.

use super::connection::tx::SqliteTx;
use super::indexes::may_come_due;
use crate::Result;
use crate::model::{TriggerQuery, TriggerState};
use crate::rusqlite::params_from_iter;
use crate::rusqlite::types::Value;
use crate::store::driver::trigger_row::{TriggerRow, select_triggers, trigger_rows};

/// A filter with fewer matches than this is read through its own index and sorted. One with more is
/// dense enough to be found by walking the keys in order.
const FEW: i64 = 20_000;

/// A condition of a listing, its parameters, and a faster way to find the rows that can meet it.
struct Filter {
    condition: &'static str,
    params: Vec<Value>,
    narrow: Option<&'static str>,
}

fn filters(query: &TriggerQuery) -> Vec<Filter> {
    let text = |text: &str| Value::Text(text.to_owned());
    let mut filters = Vec::new();
    let mut add = |condition, params: &[Value], narrow| {
        filters.push(Filter { condition, params: params.to_vec(), narrow })
    };
    if let Some(group) = &query.group {
        add("trigger_group = ?", &[text(group)], None);
    }
    match &query.after {
        Some(key) if query.group.as_deref() == Some(key.group()) => {
            add("trigger_name > ?", &[text(key.name())], None)
        }
        Some(key) => add(
            "(trigger_group, trigger_name) > (?, ?)",
            &[text(key.group()), text(key.name())],
            None,
        ),
        None => {}
    }
    if let Some(name) = &query.name {
        // Hops from group to group, and looks the name up in each.
        let narrow = "WITH RECURSIVE groups(name) AS (
                          SELECT min(trigger_group) FROM quartzite_triggers
                          UNION ALL SELECT (SELECT min(trigger_group) FROM quartzite_triggers WHERE trigger_group > name)
                          FROM groups WHERE name IS NOT NULL)
                      SELECT trigger_id FROM groups CROSS JOIN quartzite_triggers ON trigger_group = name AND trigger_name = ?";
        add("trigger_name = ?", &[text(name)], Some(narrow));
    }
    if let Some(pattern) = query.pattern() {
        add(r"trigger_group || '.' || trigger_name LIKE ? ESCAPE '\'", &[text(&pattern)], None);
    }
    if let Some(job) = &query.job {
        let narrow =
            "SELECT trigger_id FROM quartzite_triggers WHERE job_group = ? AND job_name = ?";
        add(
            "+job_group = ? AND +job_name = ?",
            &[text(job.group()), text(job.name())],
            Some(narrow),
        );
    }
    if let Some(group) = &query.job_group {
        add(
            "+job_group = ?",
            &[text(group)],
            Some("SELECT trigger_id FROM quartzite_triggers WHERE job_group = ?"),
        );
    }
    if let Some(states) = query.states() {
        let narrow = match states[0] {
            // A row that waits with no next time has an edit to be seen, or a run left.
            TriggerState::Waiting => concat!(
                "SELECT trigger_id FROM quartzite_triggers INDEXED BY quartzite_triggers_due WHERE ? <> ? AND",
                may_come_due!(),
                "UNION ALL SELECT trigger_id FROM quartzite_triggers WHERE edit IS NOT NULL
                 UNION ALL SELECT trigger_id FROM quartzite_pending_runs
                 UNION ALL SELECT trigger_id FROM quartzite_running_runs"
            ),
            _ => {
                "SELECT trigger_id FROM quartzite_triggers INDEXED BY quartzite_triggers_state
                  WHERE trigger_state <> 'WAITING' AND trigger_state IN (?, ?)"
            }
        };
        add("+trigger_state IN (?, ?)", &states.map(|state| text(state.as_str())), Some(narrow));
    }
    if let Some(time) = query.due_before {
        let narrow = concat!(
            "SELECT trigger_id FROM quartzite_triggers INDEXED BY quartzite_triggers_due WHERE next_fire_time < ? AND",
            may_come_due!()
        );
        let condition = "+next_fire_time < ? AND +trigger_state IN ('WAITING', 'ACQUIRED')";
        add(condition, &[time.timestamp_millis().into()], Some(narrow));
    }
    filters
}

pub(super) fn list(tx: &SqliteTx<'_>, query: &TriggerQuery) -> Result<Vec<TriggerRow>> {
    let filters = filters(query);
    let mut sql = String::from(select_triggers!());
    let mut params: Vec<Value> = Vec::new();
    let mut source = "WHERE 1".to_owned();
    for filter in &filters {
        if let Some(ids) = filter.narrow
            && has_few(tx, ids, &filter.params)?
        {
            source = format!("NOT INDEXED WHERE trigger_id IN ({ids})");
            params.extend_from_slice(&filter.params);
            break;
        }
    }
    sql.push_str(&source);
    for filter in filters {
        sql.extend([" AND ", filter.condition]);
        params.extend(filter.params);
    }
    sql.push_str(" ORDER BY trigger_group, trigger_name LIMIT ?");
    params.push((query.limit as i64).into());
    tx.rows(&sql, params_from_iter(params), trigger_rows())
}

/// Whether a query for ids has few rows.
fn has_few(tx: &SqliteTx<'_>, ids: &str, params: &[Value]) -> Result<bool> {
    let count =
        tx.int(&format!("SELECT count(*) FROM ({ids} LIMIT {FEW})"), params_from_iter(params))?;
    Ok(count < Some(FEW))
}
