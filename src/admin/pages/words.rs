//! Numbers, times and keywords as people read them.

use chrono::{DateTime, TimeDelta, Utc};
use maud::{Markup, html};

use super::view::View;
use crate::Zone;

/// `1,234,567`.
pub(super) fn number(value: u64) -> String {
    match value {
        0..1000 => value.to_string(),
        _ => format!("{},{:03}", number(value / 1000), value % 1000),
    }
}

/// `1 trigger`, `2 triggers`.
pub(super) fn count(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", number(value), if value == 1 { "" } else { "s" })
}

/// `TIMED_OUT` as `Timed out`.
pub(super) fn keyword(word: &str) -> String {
    capital(&word.to_lowercase().replace('_', " "))
}

/// An error message with a capital and a full stop.
pub(super) fn sentence(message: &str) -> String {
    capital(message.trim_end_matches('.')) + "."
}

pub(super) fn capital(text: &str) -> String {
    let mut characters = text.chars();
    characters.next().into_iter().flat_map(char::to_uppercase).chain(characters).collect()
}

/// A length of time, in its largest two units.
pub(super) fn span(length: TimeDelta) -> String {
    let pair = |large, unit, small, small_unit| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit} {small}{small_unit}"),
    };
    let millis = length.num_milliseconds().unsigned_abs();
    match millis / 1000 {
        0 => format!("{millis}ms"),
        seconds @ 1..10 if millis % 1000 >= 100 => format!("{seconds}.{}s", millis % 1000 / 100),
        seconds @ 1..60 => format!("{seconds}s"),
        seconds @ 60..3600 => pair(seconds / 60, "m", seconds % 60, "s"),
        seconds @ 3600..86_400 => pair(seconds / 3600, "h", seconds / 60 % 60, "m"),
        seconds => pair(seconds / 86_400, "d", seconds / 3600 % 24, "h"),
    }
}

/// A wall-clock time with its offset, so that it can be read without knowing the page's zone.
pub(super) fn clock(time: DateTime<Utc>, zone: &Zone, format: &str) -> Markup {
    let local = zone.local(time);
    html! {
        time datetime=(time.to_rfc3339()) title=(zone.name()) {
            (local.format(format)) " "
            span.zone { @if *zone == Zone::utc() { "UTC" } @else { (local.format("%:z")) } }
        }
    }
}

impl View {
    pub(super) fn time(&self, time: DateTime<Utc>) -> Markup {
        clock(time, &self.zone, "%Y-%m-%d %H:%M:%S")
    }

    /// `in 5m` or `2h ago`.
    pub(super) fn relative(&self, time: DateTime<Utc>) -> String {
        match (time - self.now).num_seconds() {
            0 => "now".into(),
            seconds @ 1.. => format!("in {}", span(TimeDelta::seconds(seconds))),
            seconds => format!("{} ago", span(TimeDelta::seconds(seconds))),
        }
    }

    /// A table cell's two lines: how far off a time is, and the time itself.
    pub(super) fn when(&self, time: Option<DateTime<Utc>>) -> Markup {
        html! {
            @if let Some(time) = time {
                span { (self.relative(time)) }
                small { (self.time(time)) }
            } @else {
                span.muted { "–" }
            }
        }
    }
}
