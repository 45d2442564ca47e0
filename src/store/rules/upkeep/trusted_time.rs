//! The time by which pruning judges age.
//!
//! Deleting cannot be undone, so a clock that has leapt is believed only once it has kept to its new
//! time for an hour. A store that was idle for months looks the same, and waits that hour too.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::store::rules::txn::Txn;

const NOTE: &str = "trusted time";

/// A step of the clock, in either direction, is a leap if it is longer than this.
pub(super) const LEAP_MS: i64 = 3_600_000;

/// How long a leap must last to be believed.
const PROBATION_MS: i64 = 3_600_000;

/// The note may lag by this much, which saves writing it at every step.
const NOTE_LAG_MS: u64 = 600_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct TrustedTime {
    /// The last reading of the clock that was believed.
    believed: i64,
    /// The first reading after a leap that is not believed yet.
    leapt_to: Option<i64>,
}

impl TrustedTime {
    pub(super) fn at(now: i64) -> Self {
        Self { believed: now, leapt_to: None }
    }

    /// Takes in a reading of the clock.
    pub(super) fn read(self, now: i64) -> Self {
        if now.abs_diff(self.believed) <= LEAP_MS.unsigned_abs() {
            return Self::at(now);
        }
        if let Some(leapt_to) = self.leapt_to {
            let since = now.saturating_sub(leapt_to);
            // A second leap of about the same length is no evidence for the first.
            let longest = (leapt_to.saturating_sub(self.believed) / 2).max(2 * PROBATION_MS);
            if (0..PROBATION_MS).contains(&since) {
                return self;
            } else if (PROBATION_MS..=longest).contains(&since) {
                return Self::at(leapt_to).read(now);
            }
        }
        Self { leapt_to: Some(now), ..self }
    }

    /// Whether a clock that shows `now` has leapt back, so that the past may look like the future.
    pub(super) fn is_ahead_of(self, now: i64) -> bool {
        self.believed > now
    }

    /// The time that has surely come, when the clock shows `now`. It goes on during a probation.
    pub(super) fn surely(self, now: i64) -> i64 {
        let since_leap = self.leapt_to.map_or(0, |leapt_to| now.saturating_sub(leapt_to));
        self.believed.saturating_add(since_leap).min(now)
    }
}

/// Gives a store its first note, from its history. This comes before anything is fired, since the
/// clock may be wrong already.
pub(super) fn begin(txn: &mut Txn<'_>) -> Result<()> {
    if stored(txn)?.is_none() {
        let time = txn.tx.last_finish_time()?.unwrap_or(txn.now);
        write(txn, TrustedTime::at(time))?;
    }
    Ok(())
}

/// Reads the clock, going on from what this process last trusted or else from the store's note.
pub(super) fn advance(txn: &mut Txn<'_>, last: Option<TrustedTime>) -> Result<TrustedTime> {
    let noted = stored(txn)?;
    // With nothing to go by, the present is a leap from the beginning of time.
    let trusted = last.or(noted).unwrap_or(TrustedTime::at(0)).read(txn.now);
    let has_news = last.or(noted).is_none_or(|known| known.leapt_to != trusted.leapt_to);
    // The note is brought up to date only after a run, so that an idle scheduler writes nothing.
    let lagging = noted.filter(|noted| noted.believed.abs_diff(trusted.believed) > NOTE_LAG_MS);
    let is_stale = match lagging {
        Some(noted) => txn
            .tx
            .last_finish_time()?
            .is_some_and(|time| (noted.believed + 1..=txn.now).contains(&time)),
        None => false,
    };
    if has_news || is_stale {
        write(txn, trusted)?;
    }
    Ok(trusted)
}

fn stored(txn: &mut Txn<'_>) -> Result<Option<TrustedTime>> {
    Ok(txn.tx.note(NOTE)?.and_then(|text| serde_json::from_str(&text).ok()))
}

fn write(txn: &mut Txn<'_>, time: TrustedTime) -> Result<()> {
    txn.tx.put_note(NOTE, &crate::model::to_json(NOTE, &time)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: i64 = 60_000;
    const DAY: i64 = 1440 * MINUTE;
    const YEAR: i64 = 365 * DAY;

    fn surely_after(readings: &[i64]) -> i64 {
        let trusted = readings.iter().fold(TrustedTime::at(0), |trusted, &now| trusted.read(now));
        trusted.surely(readings[readings.len() - 1])
    }

    #[test]
    fn a_leap_is_believed_after_an_hour_and_not_because_of_another_leap() {
        assert_eq!(surely_after(&[YEAR, YEAR + 59 * MINUTE]), 59 * MINUTE);
        assert_eq!(surely_after(&[YEAR, YEAR + 60 * MINUTE]), YEAR + 60 * MINUTE);
        assert_eq!(surely_after(&[YEAR, 2 * YEAR]), 0);
        assert_eq!(surely_after(&[YEAR, MINUTE, YEAR + 90 * MINUTE]), MINUTE);
        assert_eq!(surely_after(&[-YEAR]), -YEAR);
        assert_eq!(surely_after(&[-YEAR, MINUTE]), MINUTE);
    }

    #[test]
    fn a_scheduler_that_runs_for_a_moment_each_day_is_never_far_behind() {
        let days: Vec<i64> = (1..=100).map(|day| day * DAY).collect();
        assert!(surely_after(&days) >= 97 * DAY);
    }
}
