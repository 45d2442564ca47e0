//! The frame around every page.

use maud::{DOCTYPE, Markup, html};

use super::parts::{Icon, icon};
use super::view::View;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Section {
    Overview,
    Triggers,
    Jobs,
    Runs,
    Pauses,
    Changes,
}

const SECTIONS: [(Section, &str, &str); 6] = [
    (Section::Overview, "overview", "Overview"),
    (Section::Triggers, "triggers", "Triggers"),
    (Section::Jobs, "jobs", "Jobs"),
    (Section::Runs, "runs", "Runs"),
    (Section::Pauses, "pauses", "Pauses"),
    (Section::Changes, "changes", "Changes"),
];

/// `root` leads from the page's own address up to the mount path.
fn document(root: &str, title: &str, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Quartzite" }
                link rel="icon" href={ (root) "assets/icon.svg" };
                link rel="stylesheet" href={ (root) "assets/admin.css" };
            }
            body { (body) }
        }
    }
}

fn brand(root: &str) -> Markup {
    html! {
        a.brand href={ (root) "overview" } {
            img src={ (root) "assets/icon.svg" } alt="" width="26" height="26";
            "Quartzite"
        }
    }
}

/// One card with no navigation, for visitors who may not be signed in.
pub(super) fn plain(root: &str, title: &str, content: Markup) -> Markup {
    document(root, title, html! { main.plain { (brand(root)) div.card { (content) } } })
}

/// The form that every Pause button opens.
fn pause_dialog() -> Markup {
    html! {
        dialog #pause aria-labelledby="pause-question" {
            form {
                p #pause-question {}
                label.field { "Reason" input #pause-reason name="reason" maxlength="1000" autocomplete="off"; }
                div.fields {
                    label.field { "Until" input #pause-until name="until" placeholder="tomorrow at 9am" autocomplete="off"; }
                    label.field { "Or for" input #pause-for name="for" placeholder="30m" autocomplete="off"; }
                }
                p.hint { "With neither, it lasts until it is resumed. A time is read in the zone that this page shows." }
                p #pause-refusal .fault role="alert" {}
                div.actions {
                    button #pause-cancel type="button" { "Cancel" }
                    button #pause-agree .primary { "Pause" }
                }
            }
        }
    }
}

/// A page whose `main` the script keeps up to date.
pub(super) fn page(view: &View, section: Section, title: &str, content: Markup) -> Markup {
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header.top {
            div.bar {
                (brand(""))
                nav aria-label="Sections" {
                    @for (item, address, label) in SECTIONS {
                        a href=(address) aria-current=[(item == section).then_some("page")] { (label) }
                    }
                }
                div.session {
                    @if !view.may_change() { span.tag { "Read-only" } }
                    button #live .quiet type="button" aria-pressed="true" title="Refresh by itself" { "Live" }
                    form method="post" action="sign-out" {
                        button.quiet title="Sign out" { (icon(Icon::SignOut)) span.wide { "Sign out" } }
                    }
                }
            }
        }
        noscript { p.notice.warn { "The buttons and the refresh need JavaScript." } }
        main #main tabindex="-1" { (content) }
        footer {
            label { "Times in " select #zone { option { (view.zone.name()) } } }
            a href="api/openapi.json" { "API" }
            a href="metrics" { "Metrics" }
            span { "Quartzite " (env!("CARGO_PKG_VERSION")) }
        }
        div #toast role="status" {}
        dialog #confirm aria-labelledby="question" {
            form method="dialog" {
                p #question {}
                div.actions {
                    button value="no" { "Cancel" }
                    button #agree .primary value="yes" {}
                }
            }
        }
        @if view.may_change() { (pause_dialog()) }
        script type="module" src="assets/admin.js" {}
    };
    document("", title, body)
}
