//! One trigger: why it is held, its schedule, its job and its latest runs.

use axum::response::Response;
use chrono::TimeDelta;
use maud::{Markup, html};

use super::layout::{Section, page};
use super::parts::{self, Icon, fact, icon};
use super::view::{View, Visitor};
use super::{changes, links, pauses, runs, words};
use crate::admin::details::{TriggerDetails, visible_data};
use crate::admin::filters::ChangeFilter;
use crate::admin::input::Params;
use crate::admin::problem::Answer;
use crate::admin::shared::App;
use crate::{Job, JobStore, Key, RunQuery, Trigger, TriggerInfo, TriggerState};

const RECENT_RUNS: usize = 10;
const RECENT_CHANGES: usize = 10;
const EXAMPLES: [&str; 4] =
    ["every 5m", "30 2 * * MON-FRI", "0 0 9 LW * ?", "every 15m from 09:00 to 17:00"];

pub(in crate::admin) async fn show(
    app: App,
    visitor: Visitor,
    Params(key): Params<Key>,
) -> Answer<Response> {
    visitor.render(app, move |store, view| render(store, view, &key)).await
}

fn render(store: &JobStore, view: &View, key: &Key) -> Answer<Markup> {
    let details = TriggerDetails::load(store, key)?;
    let recent = store.runs(&RunQuery::new().trigger(key).limit(RECENT_RUNS))?;
    let about = ChangeFilter {
        trigger_group: key.group().into(),
        trigger: key.name().into(),
        limit: RECENT_CHANGES.to_string(),
        ..ChangeFilter::default()
    };
    let record = about.find(store, &view.zone)?.rows;
    let info = &details.info;
    let content = html! {
        div.heading {
            div {
                p.crumbs {
                    a href="triggers" { "Triggers" } " / " a href=(links::group(key.group())) { (key.group()) }
                }
                div.title { h1 { bdi { (key.name()) } } (parts::state_badge(info.state)) }
                @if let Some(text) = details.job.as_ref().and_then(|job| job.description.as_ref()) {
                    p.muted { (parts::excerpt(text)) }
                }
            }
            div.actions { (parts::trigger_actions(view, info)) }
        }
        (holds(view, &details))
        div.pair data-key="facts" {
            section.card {
                header { h2 { "Schedule" } }
                (editor(view, &info.trigger))
                (upcoming(view, &details))
            }
            section.card {
                header { h2 { "Details" } }
                dl.facts {
                    (trigger_facts(view, info))
                    @if let Some(job) = &details.job { (job_facts(view, job)) }
                }
            }
        }
        section.card data-key="runs" {
            header { h2 { "Recent runs" } a href=(links::of_trigger("runs", key)) { "All its runs" } }
            @if recent.is_empty() {
                (parts::empty(Icon::Clock, "No runs yet", html! { "Each run appears here with its error and output." }))
            } @else {
                (runs::table(view, &recent, None))
            }
        }
        section.card data-key="changes" {
            header { h2 { "Recent changes" } a href=(links::of_trigger("changes", key)) { "All its changes" } }
            (changes::table(view, &record))
        }
    };
    Ok(page(view, Section::Triggers, &key.to_string(), content))
}

/// Everything that keeps the trigger from firing.
fn holds(view: &View, details: &TriggerDetails) -> Markup {
    let info = &details.info;
    let notice = |tone: &str, picture, text: Markup| {
        html! { div.notice.(tone) { (icon(picture)) p { (text) } } }
    };
    html! {
        @if let Some(error) = &info.error {
            (notice("bad", Icon::Alert, html! { strong { "It cannot fire: " } (error) }))
        }
        @for pause in &info.pauses { (pauses::notice(view, pause)) }
        @if info.state.is_blocked() {
            (notice("busy", Icon::Clock, html! {
                strong { "Blocked. " } "It must not overlap "
                @if details.blocked_by.is_empty() { "an earlier firing, which is waiting to start" }
                @for (index, run) in details.blocked_by.iter().enumerate() {
                    @if index > 0 { ", " }
                    a href=(links::run(run.run_id)) { "run " (run.run_id) }
                    @if let Some(time) = run.started_time { " (started " (view.relative(time)) ")" }
                }
                "."
            }))
        }
        @if let Some(job) = &details.job {
            @if !details.has_handler && info.state != TriggerState::Complete {
                (notice("warn", Icon::Alert, html! {
                    strong { "Nothing can run it. " } "No live instance has the handler " code { (job.handler) } "."
                }))
            }
        }
    }
}

fn editor(view: &View, trigger: &Trigger) -> Markup {
    let fixed = !view.may_change();
    html! {
        form #editor data-save=(links::api("triggers", &trigger.key, "schedule"))
            data-preview=(links::api("triggers", &trigger.key, "preview")) {
            div.fields {
                label.field {
                    "Cron or interval"
                    input #schedule .mono name="schedule" value=(trigger.schedule) required readonly[fixed]
                        autocomplete="off" autocapitalize="off" spellcheck="false";
                }
                label.field {
                    "Time zone"
                    input #time-zone name="time_zone" value=(trigger.time_zone) list="zones" required
                        readonly[fixed] autocomplete="off" spellcheck="false";
                }
            }
            @if !fixed {
                datalist #zones data-keep {}
                p.hint { "Such as " @for example in EXAMPLES { code { (example) } " " } }
                div #draft data-keep hidden {
                    div #preview aria-live="polite" {}
                    div.actions {
                        button type="reset" { "Discard" }
                        button #save .primary { "Save schedule" }
                    }
                }
            }
        }
    }
}

fn upcoming(view: &View, details: &TriggerDetails) -> Markup {
    // A zone that cannot be read leaves the trigger in error, with no times to show.
    let zone = details.info.trigger.zone().unwrap_or_default();
    html! {
        div #upcoming {
            @if let Ok(words) = details.info.trigger.describe() { p { "When: " (words) } }
            h3 { "Next times in " (zone.name()) @if details.info.state.is_paused() { ", if it is resumed" } }
            @if details.upcoming.is_empty() { p.muted { "It has no time left to fire at." } }
            ol.times {
                @for &time in &details.upcoming {
                    li { (words::clock(time, &zone, "%a %Y-%m-%d %H:%M:%S")) span.muted { (view.relative(time)) } }
                }
            }
        }
    }
}

fn trigger_facts(view: &View, info: &TriggerInfo) -> Markup {
    let trigger = &info.trigger;
    html! {
        (fact("Job", html! { a href=(links::of_job("runs", &trigger.job)) { (parts::name(&trigger.job)) } }))
        @for (term, time) in [("Last fired", info.prev_fire_time), ("Start", trigger.start_time), ("End", trigger.end_time)] {
            @if let Some(time) = time { (fact(term, view.time(time))) }
        }
        @if let Some(count) = trigger.repeat_count { (fact("Repeats", words::count(count.into(), "time"))) }
        @if let Some(calendar) = &trigger.calendar { (fact("Calendar", calendar)) }
        (fact("Misfire policy", words::keyword(&trigger.misfire_policy.to_string())))
        (fact("Queue", &info.run_queue))
        (fact("Priority", trigger.priority))
        (data(view, "Trigger data", trigger.data.as_deref()))
    }
}

fn job_facts(view: &View, job: &Job) -> Markup {
    let span = |length| words::span(TimeDelta::from_std(length).unwrap_or(TimeDelta::MAX));
    html! {
        (fact("Handler", html! { code { (job.handler) } }))
        (fact("Concurrency", html! { (words::keyword(job.concurrency.as_str())) "; " (job.when_busy) " when busy" }))
        (fact("Retries", html! {
            @if job.max_retries == 0 { "None" } @else { (job.max_retries) ", the first after " (span(job.retry_delay)) }
        }))
        @if let Some(timeout) = job.timeout { (fact("Timeout", span(timeout))) }
        @if job.shards > 1 { (fact("Shards", job.shards)) }
        @for (term, jobs) in [("On success", &job.on_success), ("On failure", &job.on_failure)] {
            @for next in jobs {
                (fact(term, html! { a href=(links::of_job("runs", next)) { (parts::name(next)) } }))
            }
        }
        (data(view, "Job data", job.data.as_deref()))
    }
}

fn data(view: &View, term: &str, data: Option<&str>) -> Markup {
    html! {
        @if data.is_some() {
            (fact(term, html! {
                @match visible_data(data, view.role) {
                    Some(value) => details { summary { "Show" } pre tabindex="0" { (format!("{value:#}")) } },
                    None if view.may_change() => span.fault { "Not valid JSON" },
                    None => span.muted { "Hidden from the read-only token" },
                }
            }))
        }
    }
}
