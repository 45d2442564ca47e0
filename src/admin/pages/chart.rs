//! Bar charts of how runs ended, by hour and by day.

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use maud::{Markup, html};

use super::view::View;
use super::words;
use crate::admin::filters::link;
use crate::{Outcome, OutcomeCount};

const HOURS: i32 = 24;
pub(super) const DAYS: i64 = 14;
const HOUR: TimeDelta = TimeDelta::hours(1);
/// The least height, out of 100, of a part of a bar: one failure must show among a million runs.
const SLIVER: f64 = 1.5;

/// The runs that ended in one stretch of whole hours.
pub(super) struct Bar {
    label: String,
    from: DateTime<Utc>,
    until: DateTime<Utc>,
    succeeded: u64,
    failed: u64,
    other: u64,
}

impl Bar {
    fn new(label: String, from: DateTime<Utc>, until: DateTime<Utc>, all: &[OutcomeCount]) -> Self {
        let mut bar = Self { label, from, until, succeeded: 0, failed: 0, other: 0 };
        for count in all.iter().filter(|count| (from..until).contains(&count.hour)) {
            match count.outcome {
                Outcome::Succeeded => bar.succeeded += count.runs,
                outcome if outcome.is_failure() => bar.failed += count.runs,
                _ => bar.other += count.runs,
            }
        }
        bar
    }

    /// From the bottom up, each with its colour's class and its name.
    fn parts(&self) -> [(&'static str, &'static str, u64); 3] {
        [
            ("bad", "failed", self.failed),
            ("idle", "other", self.other),
            ("good", "succeeded", self.succeeded),
        ]
    }

    fn total(&self) -> u64 {
        self.succeeded + self.failed + self.other
    }
}

/// The start of this hour and of those before it, latest first.
fn hours_back(view: &View) -> impl Iterator<Item = DateTime<Utc>> {
    let this_hour = view.now - TimeDelta::milliseconds(view.now.timestamp_millis() % 3_600_000);
    (0..).map(move |back| this_hour - HOUR * back)
}

pub(super) fn by_hour(view: &View, counts: &[OutcomeCount]) -> Vec<Bar> {
    let label = |hour| view.zone.local(hour).format("%H:%M").to_string();
    let bar = |hour| Bar::new(label(hour), hour, hour + HOUR, counts);
    let mut bars: Vec<_> = hours_back(view).take(HOURS as usize).map(bar).collect();
    bars.reverse();
    bars
}

/// The store counts by the hour, so an hour belongs to the local day in which it starts.
pub(super) fn by_day(view: &View, counts: &[OutcomeCount]) -> Vec<Bar> {
    let day = |hour: &DateTime<Utc>| -> NaiveDate { view.zone.local(*hour).date_naive() };
    let first = day(&view.now) - TimeDelta::days(DAYS - 1);
    let mut hours: Vec<_> = hours_back(view).take_while(|hour| day(hour) >= first).collect();
    hours.reverse();
    let bar = |hours: &[DateTime<Utc>]| {
        let (from, last) = (*hours.first()?, *hours.last()?);
        Some(Bar::new(day(&from).format("%b %-d").to_string(), from, last + HOUR, counts))
    };
    hours.chunk_by(|one, next| day(one) == day(next)).filter_map(bar).collect()
}

/// The smallest round number that is at least `value`, and whose half is a whole number.
fn scale(value: u64) -> u64 {
    let power = 10_u64.pow(value.max(1).ilog10());
    let steps =
        [10, 12, 16, 20, 30, 40, 50, 60, 80, 100].map(|step| power.saturating_mul(step) / 10);
    steps.into_iter().find(|&top| top >= value && top.is_multiple_of(2)).unwrap_or(value)
}

/// Draws a chart in which one bar out of each `every` has a label.
pub(super) fn chart(title: &str, bars: &[Bar], every: usize) -> Markup {
    let sum = |part: fn(&Bar) -> u64| bars.iter().map(part).sum::<u64>();
    let (succeeded, failed) = (sum(|bar| bar.succeeded), sum(|bar| bar.failed));
    let other = sum(|bar| bar.other);
    let top = scale(bars.iter().map(Bar::total).max().unwrap_or(0));
    html! {
        section.card {
            header {
                h2 { (title) }
                ul.legend {
                    li.good { strong { (words::number(succeeded)) } " succeeded" }
                    li.bad { strong { (words::number(failed)) } " failed" }
                    @if other > 0 {
                        li.idle title="Cancelled, interrupted or skipped" {
                            strong { (words::number(other)) } " other"
                        }
                    }
                }
            }
            div.chart {
                div.scale aria-hidden="true" {
                    @for value in [top, top / 2, 0] { span { (words::number(value)) } }
                }
                div.plot {
                    svg viewBox={ "0 0 " (bars.len() * 10) " 100" } preserveAspectRatio="none" role="img"
                        aria-label={ (title) ": " (succeeded) " runs succeeded and " (failed) " failed" } {
                        @for (index, bar) in bars.iter().enumerate() { (column(bar, index * 10, top)) }
                    }
                    @if sum(Bar::total) == 0 { p { "No runs ended in this time" } }
                }
                div.axis aria-hidden="true" {
                    @for (index, bar) in bars.iter().enumerate() {
                        span { @if index % every == every / 2 { (bar.label) } }
                    }
                }
            }
        }
    }
}

fn column(bar: &Bar, x: usize, top: u64) -> Markup {
    let runs = link("runs", &[("since", bar.from), ("until", bar.until)]);
    let parts = bar.parts().into_iter().filter(|&(.., runs)| runs > 0);
    let stacked = parts.scan(100.0, |y, (class, _, runs)| {
        let height = (runs as f64 * 100.0 / top as f64).max(SLIVER);
        *y -= height;
        Some((class, *y, height))
    });
    let counts = bar.parts().map(|(_, name, runs)| format!("{} {name}", words::number(runs)));
    html! {
        a href=(runs) tabindex="-1" {
            title { (bar.label) ": " (counts.join(", ")) }
            rect.lane x=(x) y="0" width="10" height="100" {}
            @for (class, y, height) in stacked {
                rect.(class) x={ (x + 1) ".5" } y=(format!("{y:.2}")) width="7" height=(format!("{height:.2}")) {}
            }
        }
    }
}
