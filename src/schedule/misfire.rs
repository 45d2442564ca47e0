//! What a late trigger does about the times it missed.

use std::fmt;
use std::str::FromStr;

use super::error::{Quoted, Result, ScheduleError, refusal};
use super::text::{plain, text_conversions};
use super::timetable::Timetable;

/// What a trigger does when it has misfired: when it is later than the scheduler's misfire
/// threshold, or its following time is due too.
///
/// ```
/// use quartzite::MisfirePolicy;
///
/// assert_eq!("FIRE_ONCE".parse(), Ok(MisfirePolicy::FireOnce));
/// assert_eq!(MisfirePolicy::default().as_str(), "smart");
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MisfirePolicy {
    /// [`Restart`](Self::Restart) for an elapsed interval with a repeat count above 0, and
    /// [`FireOnce`](Self::FireOnce) for everything else.
    #[default]
    Smart,
    /// One firing now for all that were missed, then on schedule. Its scheduled time is the first
    /// that was missed.
    FireOnce,
    /// No firing now; on schedule from the first time after now.
    Skip,
    /// Every missed time, in order.
    FireAll,
    /// An elapsed interval starts again from now and keeps its remaining firings. Any other
    /// schedule does as [`FireOnce`](Self::FireOnce).
    Restart,
}

impl MisfirePolicy {
    /// Every value.
    pub const ALL: &[Self] =
        &[Self::Smart, Self::FireOnce, Self::Skip, Self::FireAll, Self::Restart];

    /// The keyword in the `misfire_policy` column.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Smart => "smart",
            Self::FireOnce => "fire_once",
            Self::Skip => "skip",
            Self::FireAll => "fire_all",
            Self::Restart => "restart",
        }
    }
}

impl FromStr for MisfirePolicy {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self> {
        let text = &*plain(text);
        let typed = text.bytes().map(|byte| match byte {
            b'-' | b' ' => b'_',
            _ => byte.to_ascii_lowercase(),
        });
        let found =
            Self::ALL.iter().copied().find(|policy| policy.as_str().bytes().eq(typed.clone()));
        found.ok_or_else(|| {
            refusal!(
                "misfire policy {} is unknown; use one of {}",
                Quoted(text),
                Self::ALL.iter().map(|policy| policy.as_str()).collect::<Vec<_>>().join(", ")
            )
        })
    }
}

impl fmt::Display for MisfirePolicy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

text_conversions!(MisfirePolicy);

/// What to do with a trigger that is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Resolution {
    /// The scheduled time of the firing to make now, if any.
    pub fire: Option<i64>,
    /// The trigger's next fire time afterwards, always later than the one that was due.
    pub next: Option<i64>,
    /// The [`Timetable::shift`] to store.
    pub shift: i64,
    pub dropped: Option<Dropped>,
}

/// A stretch of times that will never fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dropped {
    /// The first of them.
    pub first: i64,
    /// No dropped time is later than this instant, which need not be a fire time itself.
    pub until: i64,
}

impl Timetable {
    /// Decides for a trigger whose stored next time is `due` and that is being fired at `now`.
    /// A person may have set `due` to any instant, on the schedule or not.
    pub fn resolve(
        &self,
        policy: MisfirePolicy,
        due: i64,
        now: i64,
        threshold_ms: i64,
    ) -> Resolution {
        let following = self.next_after(due);
        let also_missed = following.filter(|following| *following <= now);
        let on_time =
            Resolution { fire: Some(due), next: following, shift: self.shift, dropped: None };
        if also_missed.is_none() && now.saturating_sub(due) <= threshold_ms {
            return on_time;
        }
        let passing_over = |fire, first_dropped: Option<i64>| Resolution {
            fire,
            next: also_missed.map_or(following, |_| self.next_after(now)),
            shift: self.shift,
            dropped: first_dropped.map(|first| self.dropped(first, now)),
        };
        let restarted = match policy {
            MisfirePolicy::FireAll => return on_time,
            MisfirePolicy::Skip => return passing_over(None, Some(due)),
            MisfirePolicy::Smart if self.repeat_count.unwrap_or(0) == 0 => None,
            MisfirePolicy::FireOnce => None,
            MisfirePolicy::Smart | MisfirePolicy::Restart => self.restart(due, now),
        };
        restarted.unwrap_or_else(|| passing_over(Some(due), also_missed))
    }

    /// Moves an elapsed interval so that the firing due at `due` falls at `now`. Gives `None` for
    /// other schedules, and when only a time set by hand was missed.
    fn restart(&self, due: i64, now: i64) -> Option<Resolution> {
        let series = self.series();
        let interval = series.elapsed()?;
        let missed =
            series.first_from(due).filter(|at| *at <= now && !self.is_past_repeats(*at))?;
        // If the calendar excludes `now`, the remaining firings wait for a time that it allows.
        let Some(resumed) = self.first_open(series.restarted(now), now) else {
            let dropped = Some(self.dropped(due, now));
            return Some(Resolution { fire: None, next: None, shift: self.shift, dropped });
        };
        // A time set by hand is an extra firing, so the schedule's own come one step after it.
        let moved_by = resumed - missed + if missed == due { 0 } else { interval };
        let shift = self.shift.saturating_add(moved_by);
        let (fire, next) = if resumed == now {
            (Some(now), Self { shift, ..self.clone() }.next_after(now))
        } else {
            (None, Some(resumed))
        };
        Some(Resolution { fire, next, shift, dropped: None })
    }

    fn dropped(&self, first: i64, now: i64) -> Dropped {
        Dropped { first, until: now.min(self.last()).max(first) }
    }
}
