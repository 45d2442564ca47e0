//! The record of changes.

use std::sync::Arc;

use super::cells::Cells;
use super::portable::{Param, Portable, args};
use crate::Result;
use crate::clock::instant;
use crate::model::{ChangeAction, ChangeInfo, ChangeQuery, ChangeSource, Scope};

/// What a change was made to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Subject<'a> {
    Scope(&'a Scope),
    Calendar(&'a str),
}

/// Who makes the changes of a handle, and by which route.
#[derive(Clone, Debug, Default)]
pub(crate) struct Actor {
    pub name: Option<Arc<str>>,
    pub source: ChangeSource,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ChangeRow<'a> {
    pub time: i64,
    pub actor: &'a Actor,
    pub action: ChangeAction,
    pub subject: Subject<'a>,
    pub detail: Option<&'a str>,
}

/// Statements on the record of changes.
pub(crate) trait ChangeLog {
    /// The database's name for whoever is connected, if it has one.
    fn role(&mut self) -> Result<Option<String>>;

    /// An actor with no name is recorded as the role, unless it is a scheduler.
    fn insert_change(&mut self, row: ChangeRow<'_>) -> Result<()>;

    fn list_changes(&mut self, query: &ChangeQuery) -> Result<Vec<ChangeInfo>>;

    /// Among the `limit` oldest changes, deletes those from before `before` and those that are not
    /// among the `keep` newest. Returns how many.
    fn prune_changes(&mut self, before: i64, keep: i64, limit: usize) -> Result<usize>;
}

fn change_info(mut cells: Cells<'_>) -> ChangeInfo {
    let (kind, group, name) = (cells.text(), cells.text(), cells.string());
    let scope = Scope::from_parts(&kind, &group, name.clone());
    ChangeInfo {
        subject: scope.map_or_else(|| format!("{kind} {name}"), |scope| scope.to_string()),
        change_id: cells.int(),
        change_time: instant(cells.int()),
        actor: cells.optional_string(),
        source: cells.keyword().unwrap_or(ChangeSource::Sql),
        action: cells.keyword().unwrap_or(ChangeAction::Edit),
        detail: cells.optional_string(),
    }
}

impl<T: Portable> ChangeLog for T {
    fn role(&mut self) -> Result<Option<String>> {
        Ok(self
            .select(&format!("SELECT {}", T::ROLE), &[], |mut cells| cells.optional_string())?
            .pop()
            .flatten())
    }

    fn insert_change(&mut self, row: ChangeRow<'_>) -> Result<()> {
        let (kind, group, name) = match row.subject {
            Subject::Scope(scope) => scope.parts(),
            Subject::Calendar(name) => ("calendar", None, Some(name)),
        };
        let role = if row.actor.source == ChangeSource::Scheduler { "NULL" } else { T::ROLE };
        let sql = format!(
            "INSERT INTO quartzite_change_log (change_time, actor, source, action, subject_kind, subject_group, subject_name, detail)
             VALUES ($1, coalesce($2, {role}), $3, $4, $5, $6, $7, $8)"
        );
        self.submit(
            &sql,
            args![
                row.time,
                row.actor.name.as_deref(),
                row.actor.source.as_str(),
                row.action.as_str(),
                kind,
                group,
                name,
                row.detail
            ],
        )
    }

    fn list_changes(&mut self, query: &ChangeQuery) -> Result<Vec<ChangeInfo>> {
        let since = query.since.map_or(i64::MIN, |time| time.timestamp_millis());
        let mut params: Vec<Param<'_>> =
            args![query.before.unwrap_or(i64::MAX), since, query.limit].to_vec();
        let calendar = query.calendar.as_deref().map(|name| ("calendar", None, Some(name)));
        let mut subjects = Vec::new();
        for (kind, group, name) in query.about.iter().flatten().map(Scope::parts).chain(calendar) {
            let place = params.len();
            params.extend(args![kind, group.unwrap_or_default(), name.unwrap_or_default()]);
            subjects.push(format!(
                "(subject_kind = ${} AND coalesce(subject_group, '') = ${} AND coalesce(subject_name, '') = ${})",
                place + 1, place + 2, place + 3
            ));
        }
        if let Some(group) = query.triggers_in.as_deref() {
            params.extend(args![group]);
            subjects
                .push(format!("(subject_kind = 'trigger' AND subject_group = ${})", params.len()));
        }
        let sql = format!(
            "SELECT subject_kind, subject_group, subject_name, change_id, change_time, actor, source, action, detail
             FROM quartzite_change_log WHERE change_id < $1 AND change_time >= $2 AND ({}) ORDER BY change_id DESC LIMIT $3",
            if subjects.is_empty() { "1 = 1".to_owned() } else { subjects.join(" OR ") }
        );
        self.select(&sql, &params, change_info)
    }

    fn prune_changes(&mut self, before: i64, keep: i64, limit: usize) -> Result<usize> {
        let expired = "SELECT change_id FROM (SELECT change_id, change_time FROM quartzite_change_log ORDER BY change_id LIMIT $3) oldest
                       WHERE change_time < $1 OR change_id <= (SELECT max(change_id) FROM quartzite_change_log) - $2";
        // It is read first, so that an idle scheduler takes no write lock.
        if self.select_int(&format!("{expired} LIMIT 1"), args![before, keep, limit])?.is_none() {
            return Ok(0);
        }
        self.change(
            &format!("DELETE FROM quartzite_change_log WHERE change_id IN ({expired})"),
            args![before, keep, limit],
        )
    }
}
