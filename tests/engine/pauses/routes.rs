//! The same pause or resume, by the API or by SQL.

use quartzite::chrono::DateTime;
use quartzite::testing::ManualClock;
use quartzite::{JobStore, Pause, Scope};

use crate::support::{Db, World, secs, t0};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Route {
    Api,
    Sql,
}

pub const ROUTES: [Route; 2] = [Route::Api, Route::Sql];

impl Route {
    pub fn pause(self, db: &Db, store: &JobStore, scope: &Scope) {
        self.pause_with(db, store, scope, None, None);
    }

    /// `until` is in Unix milliseconds.
    pub fn pause_with(
        self,
        db: &Db,
        store: &JobStore,
        scope: &Scope,
        reason: Option<&str>,
        until: Option<i64>,
    ) {
        if self == Self::Api {
            let pause = Pause::new(scope.clone()).reason(reason.unwrap_or_default());
            let end = until.and_then(DateTime::from_timestamp_millis);
            store.pause(end.into_iter().fold(pause, Pause::until)).unwrap();
            return;
        }
        let reason = reason.map(|reason| ("reason", format!("'{reason}'")));
        let terms = reason.into_iter().chain(until.map(|until| ("until_time", until.to_string())));
        db.sql(&if let Scope::Trigger(_) = scope {
            let more: String = terms.map(|(cell, value)| format!(", {cell} = {value}")).collect();
            format!(
                "UPDATE quartzite_triggers SET trigger_state = 'PAUSED'{more} WHERE {}",
                row_of(scope)
            )
        } else {
            let (cells, values): (Vec<_>, Vec<_>) = naming(scope).into_iter().chain(terms).unzip();
            format!(
                "INSERT INTO quartzite_pauses ({}) VALUES ({})",
                cells.join(", "),
                values.join(", ")
            )
        });
    }

    pub fn resume(self, db: &Db, store: &JobStore, scope: &Scope) {
        match (self, scope) {
            (Self::Api, _) => _ = store.resume(scope.clone()).unwrap(),
            (Self::Sql, Scope::Trigger(_)) => db.sql(&format!(
                "UPDATE quartzite_triggers SET trigger_state = 'WAITING' WHERE {} AND trigger_state LIKE 'PAUSED%'",
                row_of(scope)
            )),
            (Self::Sql, _) => db.sql(&format!("DELETE FROM quartzite_pauses WHERE {}", row_of(scope))),
        }
    }
}

/// The cells that name a scope in its row, with their values as SQL.
fn naming(scope: &Scope) -> Vec<(&'static str, String)> {
    let standing = |kind: &str, name: String| vec![("scope", kind.to_owned()), ("name", name)];
    let cells = match scope {
        Scope::Trigger(key) => {
            vec![("trigger_group", key.group().into()), ("trigger_name", key.name().into())]
        }
        Scope::Job(key) => standing("job", key.to_string()),
        Scope::TriggerGroup(name) => standing("trigger_group", name.clone()),
        Scope::JobGroup(name) => standing("job_group", name.clone()),
        Scope::All => vec![("scope", "all".into())],
        other => panic!("no SQL for {other}"),
    };
    cells.into_iter().map(|(cell, value)| (cell, format!("'{value}'"))).collect()
}

/// The condition that picks a trigger, or a standing pause.
pub fn row_of(scope: &Scope) -> String {
    let each = naming(scope).into_iter().map(|(cell, value)| format!("{cell} = {value}"));
    each.collect::<Vec<_>>().join(" AND ")
}

pub fn trigger(name: &str) -> Scope {
    Scope::Trigger(name.into())
}

/// Every scope that covers a trigger of the job `ok`, its own first.
pub fn scopes_over(name: &str) -> [Scope; 5] {
    [
        trigger(name),
        Scope::Job("ok".into()),
        Scope::trigger_group("DEFAULT"),
        Scope::job_group("DEFAULT"),
        Scope::All,
    ]
}

/// Who the database says is acting.
pub fn role(db: &Db) -> Option<&'static str> {
    db.location.starts_with("postgres:").then_some("app")
}

/// SQL stamps its entries by the real clock, which makes them years old by the manual one.
pub fn world_that_keeps_its_record(db: &Db) -> World {
    let options = JobStore::options().keep_history(secs(100 * 365 * 86_400));
    World::on(db, ManualClock::new(t0()), options, |builder| builder)
}

/// The record, oldest first, as `action|subject|detail`.
pub fn record(db: &Db) -> Vec<String> {
    db.rows("SELECT action, subject, detail FROM quartzite_changes")
}
