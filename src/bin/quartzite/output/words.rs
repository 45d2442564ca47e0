//! Times, lengths and counts, as people read them.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};
use quartzite::{Queue, RunInfo, Zone};

/// RFC 3339 in a zone, with milliseconds if there are any.
pub fn rfc3339(time: DateTime<Utc>, zone: &Zone) -> String {
    let local = zone.local(time);
    // RFC 3339 cannot write the offsets with seconds that zones had long ago.
    let exact =
        if local.offset().local_minus_utc() % 60 == 0 { local } else { time.fixed_offset() };
    let has_millis = time.timestamp_subsec_millis() != 0;
    exact
        .to_rfc3339_opts(if has_millis { SecondsFormat::Millis } else { SecondsFormat::Secs }, true)
}

/// What a zone's clocks show, to the second.
pub fn clock(time: DateTime<Utc>, zone: &Zone) -> String {
    zone.local(time).format("%Y-%m-%d %H:%M:%S").to_string()
}

/// Such as `Mon 2027-03-01 09:00:00 +01:00 (in 2h 5m)`.
pub fn moment(time: DateTime<Utc>, zone: &Zone, now: DateTime<Utc>) -> String {
    format!("{} ({})", zone.local(time).format("%a %Y-%m-%d %H:%M:%S %:z"), relative(time, now))
}

/// Such as `in 2h 5m` or `3s ago`.
pub fn relative(time: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let seconds = ((time - now).num_milliseconds().unsigned_abs() + 500) / 1000;
    let length = largest(Duration::from_secs(seconds), 2);
    match seconds {
        0 => "now".into(),
        _ if time > now => format!("in {length}"),
        _ => format!("{length} ago"),
    }
}

/// A length in full, in a form that the options accept.
pub fn length(length: Duration) -> String {
    largest(length, usize::MAX)
}

/// How long a run took, or has been going.
pub fn took(run: &RunInfo, now: DateTime<Utc>) -> Option<String> {
    let took = (run.finished_time.unwrap_or(now) - run.started_time?).to_std().unwrap_or_default();
    Some(match took.as_secs() {
        1..60 => format!("{:.1}s", took.as_secs_f64()),
        _ => largest(took, 2),
    })
}

/// Writes a length with at most `units` units, starting from the largest that it has.
fn largest(length: Duration, units: usize) -> String {
    let mut rest = length.as_millis();
    let all = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s"), (1, "ms")];
    let counts = all.map(|(one, name)| {
        let count = rest / one;
        rest %= one;
        (count, name)
    });
    let shown = counts.iter().skip_while(|(count, _)| *count == 0).take(units);
    let parts: Vec<_> = shown
        .filter(|(count, _)| *count > 0)
        .map(|(count, name)| format!("{count}{name}"))
        .collect();
    if parts.is_empty() { "0ms".into() } else { parts.join(" ") }
}

/// Such as `1 trigger` or `2 triggers`.
pub fn count<N: std::fmt::Display + PartialEq + From<u8>>(count: N, noun: &str) -> String {
    format!("{count} {noun}{}", if count == N::from(1) { "" } else { "s" })
}

/// A queue's name, unless it is the default one, which those who use no queues need not see.
pub fn named_queue(name: &str) -> Option<String> {
    (name != Queue::DEFAULT).then(|| name.into())
}

/// The name that a run goes by: its trigger's, or else its job's.
pub fn run_name(run: &RunInfo) -> String {
    run.trigger.as_ref().unwrap_or(&run.job).to_string()
}

/// One short line about a run: its shard and attempt, its error, and its last line of output.
pub fn run_summary(run: &RunInfo) -> String {
    let short = |line: &str| match line.char_indices().nth(200) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.to_owned(),
    };
    let error = run.error.as_deref().and_then(|text| text.trim().lines().next());
    let output = run.output.as_deref().and_then(|text| text.trim().lines().next_back());
    let said: Vec<_> = error.into_iter().chain(output).map(short).collect();
    let shard = (run.shards > 1).then(|| format!("[shard {}] ", run.shard));
    let attempt = (run.attempt > 1).then(|| format!("[attempt {}] ", run.attempt));
    let line: String = shard.into_iter().chain(attempt).chain([said.join(": ")]).collect();
    line.trim_end().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_time_has_two_neighbouring_units_at_most() {
        let now = DateTime::UNIX_EPOCH;
        let said = [200, 9_990, -3_725_000, 86_460_000]
            .map(|millis| relative(now + chrono::Duration::milliseconds(millis), now));
        assert_eq!(said, ["now", "in 10s", "1h 2m ago", "in 1d"]);
    }
}
