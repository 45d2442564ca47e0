//! The query strings of the lists, which the pages and the API share.
//!
//! Every field is text, and blank text means "not given", as that is what a form sends.

use std::str::FromStr;

use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use super::problem::{Answer, Problem};
use crate::human::{Time, parse_length, scopes_over, with_wider_scopes};
use crate::{
    ChangeInfo, ChangeQuery, FiringId, Job, JobQuery, JobStore, Key, OutcomeFilter, PauseInfo,
    RunId, RunInfo, RunQuery, Scope, TriggerInfo, TriggerQuery, TriggerState, Zone,
};

const USUAL_ROWS: usize = 50;
/// The most characters that the store allows in a name or a group.
pub(super) const LONGEST_NAME: usize = 200;
pub(super) const MOST_ROWS: usize = 500;

macro_rules! filter {
    ($name:ident { $($field:ident),+ }) => {
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub(super) struct $name {
            $(#[serde(skip_serializing_if = "String::is_empty")] pub $field: String,)+
        }
    };
}

filter!(TriggerFilter { search, group, state, job, job_group, after, after_group, limit });
filter!(JobFilter { group, after, after_group, limit });
filter!(PauseFilter { limit });
filter!(ChangeFilter { trigger, trigger_group, job, job_group, since, before, limit });
filter!(RunFilter {
    job,
    job_group,
    trigger,
    trigger_group,
    firing,
    outcome,
    since,
    until,
    before,
    limit
});

/// Some rows, and the filter that gives the rows after them.
pub(super) struct Page<T, F> {
    pub rows: Vec<T>,
    pub next: Option<F>,
}

impl<T, F> Page<T, F> {
    /// `rows` were fetched with a limit of one more than `limit`, to see whether more follow.
    fn new(mut rows: Vec<T>, limit: usize, after: impl FnOnce(&T) -> F) -> Self {
        let more = rows.len() > limit;
        rows.truncate(limit);
        Self { next: rows.last().filter(|_| more).map(after), rows }
    }
}

impl TriggerFilter {
    pub(super) fn find(&self, store: &JobStore) -> Answer<Page<TriggerInfo, Self>> {
        let limit = page_size(&self.limit)?;
        let mut query = TriggerQuery::new().limit(limit + 1);
        if let Some(search) = given(&self.search) {
            query = query.search(search);
        }
        if let Some(group) = given(&self.group) {
            query = query.group(group);
        }
        match given(&self.state) {
            Some(state) if state.eq_ignore_ascii_case("overdue") => {
                let late = TimeDelta::from_std(store.misfire_threshold()).ok();
                let before = late.and_then(|late| store.now().checked_sub_signed(late));
                query = query.due_before(before.unwrap_or(DateTime::<Utc>::MIN_UTC));
            }
            Some(state) => query = query.state(state.parse::<TriggerState>()?),
            None => {}
        }
        let is_job = |key: &Key| Ok(store.job(key)?.is_some());
        if let Some(job) = key("job", &self.job_group, &self.job, is_job)? {
            query = query.job(job);
        } else if let Some(group) = given(&self.job_group) {
            query = query.job_group(group);
        }
        if !(self.after.is_empty() && self.after_group.is_empty()) {
            query = query.after((&self.after_group, &self.after));
        }
        Ok(Page::new(store.triggers(&query)?, limit, |last| Self {
            after_group: last.trigger.key.group().into(),
            after: last.trigger.key.name().into(),
            ..self.clone()
        }))
    }
}

impl JobFilter {
    pub(super) fn find(&self, store: &JobStore) -> Answer<Page<Job, Self>> {
        let limit = page_size(&self.limit)?;
        let mut query = JobQuery::new().limit(limit + 1);
        if let Some(group) = given(&self.group) {
            query = query.group(group);
        }
        if !(self.after.is_empty() && self.after_group.is_empty()) {
            query = query.after((&self.after_group, &self.after));
        }
        Ok(Page::new(store.jobs(&query)?, limit, |last| Self {
            after_group: last.key.group().into(),
            after: last.key.name().into(),
            ..self.clone()
        }))
    }
}

impl RunFilter {
    /// Times with no offset are read in `zone`.
    pub(super) fn find(&self, store: &JobStore, zone: &Zone) -> Answer<Page<RunInfo, Self>> {
        let limit = page_size(&self.limit)?;
        let mut query = RunQuery::new().limit(limit + 1);
        for (what, group, name) in
            [("job", &self.job_group, &self.job), ("trigger", &self.trigger_group, &self.trigger)]
        {
            if given(group).is_some() && given(name).is_none() {
                return Err(Problem::bad_request(format!("{what}_group needs a {what} as well")));
            }
        }
        // Runs stay in the history after their job or trigger is removed, so a name may be known
        // only from its runs.
        let has_run = |query: RunQuery| Ok(!store.runs(&query.limit(1))?.is_empty());
        let is_job = |key: &Key| {
            if store.job(key)?.is_some() { Ok(true) } else { has_run(RunQuery::new().job(key)) }
        };
        if let Some(job) = key("job", &self.job_group, &self.job, is_job)? {
            query = query.job(job);
        }
        let is_trigger = |key: &Key| {
            if store.trigger(key)?.is_some() {
                Ok(true)
            } else {
                has_run(RunQuery::new().trigger(key))
            }
        };
        if let Some(trigger) = key("trigger", &self.trigger_group, &self.trigger, is_trigger)? {
            query = query.trigger(trigger);
        }
        if let Some(firing) = number("firing", &self.firing)? {
            query = query.firing(FiringId(firing));
        }
        if let Some(outcome) = given(&self.outcome) {
            query = query.outcome(outcome.parse::<OutcomeFilter>()?);
        }
        let now = store.now();
        let since = time("since", &self.since, |time| time.resolve(zone, now))?;
        let until = time("until", &self.until, |time| time.resolve_until(zone, now))?;
        if since.zip(until).is_some_and(|(since, until)| since > until) {
            return Err(Problem::bad_request("since is later than until"));
        }
        if let Some(since) = since {
            query = query.since(since);
        }
        if let Some(until) = until {
            query = query.until(until);
        }
        if let Some(before) = number("before", &self.before)? {
            query = query.before(RunId(before));
        }
        let after = |last: &RunInfo| Self { before: last.run_id.to_string(), ..self.clone() };
        Ok(Page::new(store.runs(&query)?, limit, after))
    }
}

impl PauseFilter {
    /// The standing pauses come first. `next` says only whether there are more.
    pub(super) fn find(&self, store: &JobStore) -> Answer<Page<PauseInfo, ()>> {
        let limit = page_size(&self.limit)?;
        Ok(Page::new(store.pauses_in(&Scope::All, limit + 1)?, limit, |_| ()))
    }
}

impl ChangeFilter {
    /// Times with no offset are read in `zone`.
    pub(super) fn find(&self, store: &JobStore, zone: &Zone) -> Answer<Page<ChangeInfo, Self>> {
        let limit = page_size(&self.limit)?;
        let mut query = self.subject(store)?.limit(limit + 1);
        if let Some(since) = time("since", &self.since, |time| time.resolve(zone, store.now()))? {
            query = query.since(since);
        }
        if let Some(before) = number::<i64>("before", &self.before)? {
            query = query.before(before);
        }
        let after = |last: &ChangeInfo| Self { before: last.change_id.to_string(), ..self.clone() };
        Ok(Page::new(store.changes(&query)?, limit, after))
    }

    /// The changes that bear on what is named, which may have been removed since.
    fn subject(&self, store: &JobStore) -> Answer<ChangeQuery> {
        let is_known = |scope: Scope| {
            let own = ChangeQuery::new().about([scope.clone()]).limit(1);
            Ok(store.has_scope(&scope)? || !store.changes(&own)?.is_empty())
        };
        let is_trigger = |key: &Key| is_known(Scope::Trigger(key.clone()));
        let trigger = key("trigger", &self.trigger_group, &self.trigger, is_trigger)?;
        let job = key("job", &self.job_group, &self.job, |key| is_known(Scope::Job(key.clone())))?;
        let of_trigger =
            trigger.map(Scope::Trigger).or(given(&self.trigger_group).map(Scope::trigger_group));
        let of_job = job.map(Scope::Job).or(given(&self.job_group).map(Scope::job_group));
        let scope = match (of_trigger, of_job) {
            (None, None) => return Ok(ChangeQuery::new()),
            (Some(scope), None) | (None, Some(scope)) => scope,
            _ => return Err(Problem::bad_request("give a trigger or a job, but not both")),
        };
        if let Scope::Trigger(key) = &scope
            && let Some(info) = store.trigger(key)?
        {
            let query = ChangeQuery::new().about(scopes_over(&info));
            return Ok(info.trigger.calendar.into_iter().fold(query, ChangeQuery::calendar));
        }
        Ok(ChangeQuery::new().about(with_wider_scopes(scope)))
    }
}

/// `path`, with a query string unless that would be empty.
pub(super) fn link(path: &str, query: &impl Serialize) -> String {
    match serde_urlencoded::to_string(query) {
        Ok(query) if !query.is_empty() => format!("{path}?{query}"),
        _ => path.into(),
    }
}

pub(super) fn given(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

fn number<T: FromStr>(what: &str, text: &str) -> Answer<Option<T>> {
    let refusal = |_| Problem::bad_request(format!("{what} must be a whole number, not {text:?}"));
    given(text).map(|text| text.parse().map_err(refusal)).transpose()
}

fn page_size(text: &str) -> Answer<usize> {
    match number("limit", text)?.unwrap_or(USUAL_ROWS) {
        limit @ 1..=MOST_ROWS => Ok(limit),
        limit => {
            Err(Problem::bad_request(format!("limit is {limit}; it must be 1 to {MOST_ROWS}")))
        }
    }
}

/// With a group, the key is exact, and need not exist any more. Without one, `name` is as the pages
/// show it, `name` or `group.name`; as both parts can hold dots, the store decides between readings.
fn key(
    what: &str,
    group: &str,
    name: &str,
    exists: impl Fn(&Key) -> Answer<bool>,
) -> Answer<Option<Key>> {
    /// The most bytes that `group.name` can have. A character takes up to four.
    const LONGEST: usize = 2 * LONGEST_NAME * 4 + ".".len();
    let Some(typed) = given(name) else { return Ok(None) };
    if given(group).is_some() {
        return Ok(Some(Key::new(group, name)));
    }
    if typed.len() > LONGEST {
        return Err(Problem::bad_request(format!("{what} is longer than any name")));
    }
    let splits =
        typed.match_indices('.').map(|(dot, _)| Key::new(&typed[..dot], &typed[dot + 1..]));
    for key in std::iter::once(Key::from(typed)).chain(splits) {
        if exists(&key)? {
            return Ok(Some(key));
        }
    }
    let mut problem = Problem::missing(format_args!("{what} {typed}"));
    problem.message.push_str("; letter case matters, and one in a group is written group.name");
    Err(problem)
}

/// Reads a time in the past, and has `resolve` say which instant it is.
pub(super) fn time(
    what: &str,
    text: &str,
    resolve: impl Fn(Time) -> Result<DateTime<Utc>, String>,
) -> Answer<Option<DateTime<Utc>>> {
    const PLUS: &str = "in a URL, + is written %2B";
    let Some(typed) = given(text) else { return Ok(None) };
    let refusal = |reason| Problem::bad_request(format!("{what} is {typed:?}: {reason}"));
    // A `+` that was not escaped in the URL arrives as a space.
    if text.starts_with(' ') && parse_length(typed).is_ok() {
        return Err(refusal(format!(
            "it is ambiguous after a space; put - in front for the past, or + for the future \
             ({PLUS})"
        )));
    }
    let time = Time::parse_past(typed).or_else(|reason| {
        let Some((clock, offset)) = typed.rsplit_once(' ') else { return Err(reason) };
        match Time::parse(&format!("{clock}+{offset}")) {
            // If this is the only space, it cannot be the one between the date and the time, so it
            // must have been a `+`.
            Ok(time) if !clock.contains(' ') => Ok(time),
            Ok(_) => Err(format!("{reason} ({PLUS})")),
            Err(_) => Err(reason),
        }
    });
    time.and_then(resolve).map(Some).map_err(refusal)
}
