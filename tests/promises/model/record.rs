//! What the record of changes must say about pauses and resumes.

use quartzite::chrono::{DateTime, TimeDelta, Utc};
use quartzite::{ChangeAction, ChangeInfo, ChangeSource};

use super::expect::Model;
use super::steps::Route;
use super::terms::{Reach, instant, scope};
use super::world::World;
use super::{Verdict, ensure};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    At(i64),
    /// SQL cannot read a manual clock, and stamps what it does with the real time.
    RealTime,
}

impl Moment {
    pub fn is(self, time: DateTime<Utc>) -> bool {
        match self {
            Self::At(moment) => time == instant(moment),
            Self::RealTime => {
                let now = DateTime::<Utc>::from(std::time::SystemTime::now());
                (now - time).abs() < TimeDelta::hours(1)
            }
        }
    }
}

#[derive(Debug)]
pub struct Entry {
    pub time: Moment,
    pub actor: Option<&'static str>,
    pub source: ChangeSource,
    pub action: ChangeAction,
    pub subject: String,
    pub detail: Vec<String>,
}

impl Entry {
    fn is(&self, change: &ChangeInfo) -> bool {
        self.time.is(change.change_time)
            && (self.actor, self.source) == (change.actor.as_deref(), change.source)
            && (self.action, &self.subject) == (change.action, &change.subject)
            && self.detail.join("; ") == change.detail.as_deref().unwrap_or_default()
    }
}

/// The entries that have yet to be seen.
#[derive(Default)]
pub struct Record {
    /// Those of the present step.
    pub now: Vec<Entry>,
    /// Those of pauses that have come to their end. They may wait until a scheduler runs.
    pub ends: Vec<(Reach, Entry)>,
    last_seen: i64,
}

impl Model {
    pub fn moment(&self, route: Route) -> Moment {
        if route == Route::Api { Moment::At(self.now) } else { Moment::RealTime }
    }

    /// `name` is the one that an application gives. By SQL, the actor is the role whatever a cell says.
    pub fn entry(
        &self,
        route: Route,
        name: Option<&'static str>,
        action: ChangeAction,
        reach: Reach,
    ) -> Entry {
        Entry {
            time: self.moment(route),
            actor: name.filter(|_| route == Route::Api).or(self.role),
            source: if route == Route::Api { ChangeSource::Api } else { ChangeSource::Sql },
            action,
            subject: scope(reach, &self.groups).to_string(),
            detail: Vec::new(),
        }
    }

    pub fn record_pause(&mut self, route: Route, name: Option<&'static str>, reach: Reach) {
        let terms = self.pauses.all[&reach];
        let reason = terms.reason.map(|reason| format!("reason: {reason}"));
        let until = terms.until.map(|until| format!("until: {}", instant(until).naive_utc()));
        let entry = self.entry(route, name, ChangeAction::Pause, reach);
        self.record.now.push(Entry { detail: reason.into_iter().chain(until).collect(), ..entry });
    }

    pub fn record_end(&mut self, reach: Reach, until: i64) {
        let entry = Entry {
            time: Moment::At(until),
            actor: None,
            source: ChangeSource::Scheduler,
            action: ChangeAction::Resume,
            subject: scope(reach, &self.groups).to_string(),
            detail: vec!["its end had come".into()],
        };
        self.record.ends.push((reach, entry));
        self.met.insert("a pause ended by itself");
    }

    pub fn check_record(&mut self, world: &World) -> Verdict {
        let Record { now, ends, last_seen } = &mut self.record;
        for change in world.changes_after(*last_seen) {
            *last_seen = change.change_id.max(*last_seen);
            if let Some(found) = now.iter().position(|entry| entry.is(&change)) {
                now.remove(found);
            } else if let Some(found) = ends.iter().position(|(_, entry)| entry.is(&change)) {
                ends.remove(found);
            } else {
                let is_other =
                    ![ChangeAction::Pause, ChangeAction::Resume].contains(&change.action);
                ensure!(is_other, "the record has a wrong entry: {change:?}, not {now:?} {ends:?}");
            }
        }
        ensure!(now.is_empty(), "the record lacks an entry: {now:?}");
        let may_wait = world.schedulers.is_empty();
        ensure!(ends.is_empty() || may_wait, "the record lacks a pause's end: {ends:?}");
        self.met.extend(ends.first().map(|_| "a pause ended with no scheduler"));
        Ok(())
    }
}
