//! Pieces of the partial indexes on triggers. SQLite uses such an index only for a query that spells
//! them in the same way.

/// The condition of the index `quartzite_triggers_due`.
macro_rules! may_come_due {
    () => {
        " next_fire_time IS NOT NULL AND (trigger_state = 'WAITING' OR trigger_state = 'ACQUIRED') "
    };
}

/// The second column of the index `quartzite_triggers_state`.
macro_rules! finishing_order {
    () => {
        " CASE trigger_state WHEN 'COMPLETE' THEN coalesce(last_run, -trigger_id) ELSE 0 END "
    };
}

pub(super) use {finishing_order, may_come_due};
