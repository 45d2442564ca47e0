//! Pausing and resuming, at every scope.

use axum::extract::State;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{Reply, changed};
use crate::admin::filters::MOST_ROWS;
use crate::admin::input::{Body, InPath, Nothing};
use crate::admin::problem::Problem;
use crate::admin::shared::App;
use crate::{Changes, JobStore, Key, Scope};

/// The path parameters that name a scope.
pub(in crate::admin) trait Target: DeserializeOwned + Send {
    fn scope(self) -> Scope;
}

macro_rules! targets {
    ($($name:ident { $($field:ident),* } => $scope:expr;)+) => {$(
        #[derive(Deserialize)]
        pub(in crate::admin) struct $name {
            $($field: String,)*
        }

        impl Target for $name {
            fn scope(self) -> Scope {
                let Self { $($field),* } = self;
                $scope
            }
        }
    )+};
}

targets! {
    OneTrigger { group, name } => Scope::Trigger(Key::new(group, name));
    OneJob { group, name } => Scope::Job(Key::new(group, name));
    TriggerGroup { group } => Scope::trigger_group(group.trim());
    JobGroup { group } => Scope::job_group(group.trim());
    All {} => Scope::All;
}

/// Guards against a mistyped group, whose pause would seem to succeed while the real group went on
/// firing.
fn known(store: &JobStore, scope: Scope) -> Result<Scope, Problem> {
    let is_group = matches!(scope, Scope::TriggerGroup(_) | Scope::JobGroup(_));
    if is_group && !store.has_scope(&scope)? { Err(Problem::missing(scope)) } else { Ok(scope) }
}

pub(in crate::admin) async fn pause<T: Target>(
    State(app): App,
    InPath(target): InPath<T>,
    _: Body<Nothing>,
) -> Reply {
    let scope = target.scope();
    app.database.write(|store| Ok(changed(store.pause(known(store, scope)?)?))).await
}

pub(in crate::admin) async fn resume<T: Target>(
    State(app): App,
    InPath(target): InPath<T>,
    _: Body<Nothing>,
) -> Reply {
    let scope = target.scope();
    app.database.write(|store| Ok(changed(store.resume(known(store, scope)?)?))).await
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::admin) struct Selection {
    triggers: Vec<Selected>,
}

/// Stricter than a [`Key`], which would take a misspelt `group` for the default one.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Selected {
    #[serde(default)]
    group: String,
    name: String,
}

pub(in crate::admin) async fn pause_selection(app: App, Body(selection): Body<Selection>) -> Reply {
    change_each(app, selection, |changes, key| changes.pause_trigger(key)).await
}

pub(in crate::admin) async fn resume_selection(
    app: App,
    Body(selection): Body<Selection>,
) -> Reply {
    change_each(app, selection, |changes, key| changes.resume_trigger(key)).await
}

/// Changes all of a selection, or none of it.
async fn change_each(
    State(app): App,
    Selection { triggers }: Selection,
    change: fn(&mut Changes<'_, '_>, Key) -> crate::Result<bool>,
) -> Reply {
    if triggers.len() > MOST_ROWS {
        let message = format!("{} triggers are selected; the limit is {MOST_ROWS}", triggers.len());
        return Err(Problem::bad_request(message));
    }
    app.database
        .write(move |store| {
            Ok(changed(store.transaction(|changes| {
                let keys = triggers.iter().map(|one| Key::new(&one.group, &one.name));
                keys.map(|key| change(changes, key).map(usize::from)).sum()
            })?))
        })
        .await
}
