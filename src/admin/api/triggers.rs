//! Listing, firing and rescheduling triggers.

use axum::extract::State;
use axum::{Extension, Json};
use chrono::SecondsFormat;
use serde::Deserialize;
use serde_json::json;

use super::{Reply, WithData, fired, listed, stopped, with_data};
use crate::admin::access::{Caller, Role};
use crate::admin::details::{self, TriggerDetails, UPCOMING, visible_data};
use crate::admin::filters::{TriggerFilter, given};
use crate::admin::input::{Body, InPath, Nothing, Params};
use crate::admin::problem::{Answer, Problem};
use crate::admin::shared::App;
use crate::{JobStore, Key, Schedule, Trigger, Zone};

pub(in crate::admin) async fn list(
    State(app): App,
    Params(filter): Params<TriggerFilter>,
) -> Reply {
    app.database.read(move |store| listed("triggers", filter.find(store)?)).await
}

pub(in crate::admin) async fn show(
    State(app): App,
    Extension(role): Extension<Role>,
    InPath(key): InPath<Key>,
) -> Answer<Json<WithData>> {
    app.database.read(move |store| describe(store, &key, role)).await
}

fn describe(store: &JobStore, key: &Key, role: Role) -> Answer<Json<WithData>> {
    let details = TriggerDetails::load(store, key)?;
    let data = visible_data(details.info.trigger.data.as_deref(), role);
    let mut trigger = with_data(&details.info, data)?;
    trigger.fields["upcoming"] = json!(details.upcoming);
    trigger.fields["blocked_by"] = json!(details.blocked_by);
    trigger.fields["has_handler"] = json!(details.has_handler);
    Ok(Json(trigger))
}

pub(in crate::admin) async fn fire(
    State(app): App,
    Extension(caller): Extension<Caller>,
    InPath(key): InPath<Key>,
    _: Body<Nothing>,
) -> Reply {
    app.database
        .write(caller, |store| store.fire_trigger(key).map(fired).map_err(Problem::of_state))
        .await
}

pub(in crate::admin) async fn interrupt(
    State(app): App,
    Extension(caller): Extension<Caller>,
    InPath(key): InPath<Key>,
    _: Body<Nothing>,
) -> Reply {
    app.database.write(caller, |store| Ok(stopped(store.interrupt_trigger(key)?))).await
}

/// The only parts of a trigger that can be changed over HTTP.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::admin) struct Edit {
    schedule: String,
    time_zone: Option<String>,
}

impl Edit {
    fn parse(&self, stored: &Trigger) -> Answer<impl Fn(&mut Trigger) + use<>> {
        let schedule: Schedule = self.schedule.parse()?;
        // The editor sends the zone back even if it was not touched, and a trigger may keep one
        // that would be refused as new.
        let zone: Option<Zone> = match self.time_zone.as_deref().and_then(given) {
            Some(name) if name == stored.time_zone => Some(Zone::from_stored(name)?),
            name => name.map(str::parse).transpose()?,
        };
        Ok(move |trigger: &mut Trigger| {
            trigger.schedule = schedule.to_string();
            if let Some(zone) = &zone {
                trigger.time_zone = zone.name().to_owned();
            }
        })
    }
}

/// The times that an edit would give, with the trigger's start, end and calendar applied.
pub(in crate::admin) async fn preview(
    State(app): App,
    InPath(key): InPath<Key>,
    Params(edit): Params<Edit>,
) -> Reply {
    app.database
        .read(move |store| {
            let info = details::trigger(store, &key)?;
            let mut trigger = info.trigger;
            edit.parse(&trigger)?(&mut trigger);
            // A `once` trigger that has not fired yet is still due, however long ago its start time
            // was.
            let after = match trigger.schedule.as_str() {
                "once" => info.prev_fire_time.unwrap_or(chrono::DateTime::UNIX_EPOCH),
                _ => store.now(),
            };
            let zone = trigger.zone()?;
            let calendar = trigger.calendar.as_deref().map(|name| {
                let missing = || Problem::conflict(format!("calendar {name} does not exist"));
                store.calendar(name).map_err(Problem::of_state)?.ok_or_else(missing)
            });
            let times: Vec<_> = trigger
                .preview(calendar.transpose()?.as_ref(), after)?
                .take(UPCOMING)
                .map(|time| zone.local(time).to_rfc3339_opts(SecondsFormat::AutoSi, true))
                .collect();
            Ok(Json(json!({
                "schedule": trigger.schedule,
                "description": trigger.describe()?,
                "time_zone": zone,
                "times": times,
            })))
        })
        .await
}

pub(in crate::admin) async fn reschedule(
    State(app): App,
    Extension(caller): Extension<Caller>,
    Extension(role): Extension<Role>,
    InPath(key): InPath<Key>,
    Body(edit): Body<Edit>,
) -> Answer<Json<WithData>> {
    app.database
        .write(caller, move |store| {
            let stored = details::trigger(store, &key)?.trigger;
            store.edit_trigger(&key, edit.parse(&stored)?)?;
            describe(store, &key, role)
        })
        .await
}
