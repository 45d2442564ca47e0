//! The page in a real browser.

use quartzite::{Outcome, RunQuery, TriggerState};
use serde_json::Value;

use crate::pages::AWKWARD_NAMES;
use crate::support::{MARKUP, Site, TOKEN, wait_for};
use crate::webdriver::{Browser, ENTER, SELECT_ALL};

fn sign_in(site: &Site) -> Browser {
    let browser = Browser::start();
    browser.open(&site.base);
    browser.type_into("#token", &format!("{TOKEN}{ENTER}"));
    browser.sees("h1", "Overview");
    browser
}

fn row(name: &str) -> String {
    format!("tr[data-key$='name={name}']")
}

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn an_operator_pauses_sees_an_sql_pause_edits_a_schedule_and_reads_a_failure() {
    let site = Site::new();
    site.add("backup", "pass");
    site.add("export", "fail");
    site.add("report", "pass");
    let _scheduler = site.start();
    let browser = sign_in(&site);

    browser.click("nav a[href=triggers]");
    browser.click(&format!("{} button[title=Pause]", row("backup")));
    browser.click("#pause-agree");
    browser.sees(&row("backup"), "Paused");
    assert_eq!(site.state("backup"), TriggerState::Paused);

    // The refresh that shows the pause also adds a row above the tick, and must not move the tick.
    let tick = format!("{} input", row("report"));
    browser.click(&tick);
    site.add("archive", "pass");
    let pause =
        "UPDATE quartzite_triggers SET trigger_state = 'PAUSED' WHERE trigger_name = 'export'";
    site.connect().execute(pause, []).unwrap();
    browser.sees(&row("export"), "Paused");
    browser.wait_until(&format!("{tick}:focus"), "checked", "true");
    browser.click("#selection [data-selection=Paused]");
    browser.click("#pause-agree");
    browser.sees("#toast", "Paused 1 of 1");
    assert_eq!(["report", "archive"].map(|name| site.state(name).is_paused()), [true, false]);

    browser.type_into("#search", "EXP");
    browser.sees(".pager", "1 trigger");
    browser.click("td.main a");
    browser.type_into("#schedule", &format!("{SELECT_ALL}0 25 * * *"));
    browser.sees("#preview", "25 is out of range");
    browser.type_into("#schedule", &format!("{SELECT_ALL}45 6 * * mon"));
    browser.type_into("#time-zone", &format!("{SELECT_ALL}Asia/Tokyo"));
    browser.sees("#preview li", "06:45:00 +09:00");
    // A refresh leaves a half-made edit alone.
    browser.click("button[title='Fire now']");
    browser.sees("table.runs", "Failed");
    browser.click("#save");
    browser.sees("#upcoming li", "06:45:00 +09:00");
    let saved = site.store.trigger("export").unwrap().unwrap();
    assert!(saved.trigger.schedule.eq_ignore_ascii_case("45 6 * * mon") && saved.state.is_paused());

    browser.click("table.runs td.main a");
    browser.sees("#error", &format!("error {MARKUP}"));
    browser.sees("#output", &format!("output {MARKUP}"));
    browser.click(".heading button");
    browser.click("#agree");
    let failed = RunQuery::new().outcome(Outcome::Failed);
    wait_for("a second failure", || site.store.runs(&failed).unwrap().get(1).cloned());

    browser.click("button[title='Sign out']");
    browser.sees("h1", "Sign in");
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn a_browser_reaches_and_pauses_a_trigger_of_any_name() {
    let site = Site::new();
    let browser = sign_in(&site);
    for name in AWKWARD_NAMES {
        site.add((name, name), "pass");
        browser.open(&format!("{}/triggers?state=waiting", site.base));
        browser.click("td.main a");
        browser.sees(".title h1", name);
        browser.click("button[title=Pause]");
        browser.click("#pause-agree");
        browser.sees(".title .badge", "Paused");
    }
    assert_eq!(browser.errors(), [] as [Value; 0]);
}

#[test]
#[ignore = "needs chromium and chromedriver on PATH"]
fn an_operator_gives_a_reason_and_an_end_and_is_told_what_a_resume_leaves_paused() {
    let site = Site::new();
    site.add("backup", "pass");
    let browser = sign_in(&site);
    browser.open(&format!("{}/trigger?name=backup", site.base));
    browser.click("button[title=Pause]");
    browser.type_into("#pause-reason", MARKUP);
    browser.type_into("#pause-for", &format!("2h{ENTER}"));
    browser.sees(".notice.pause", MARKUP);
    assert!(site.store.trigger("backup").unwrap().unwrap().pauses[0].until_time.is_some());

    site.store.pause(quartzite::Pause::new(quartzite::Scope::All).reason("moving")).unwrap();
    browser.click(".heading button[title=Resume]");
    browser.sees("#toast", "still paused. Still in force: all triggers (moving)");
    browser.sees("table.changes", "Resume trigger backup");
    browser.click("nav a[href=pauses]");
    browser.click(".notice.pause button");
    browser.click("#agree");
    browser.sees(".empty", "Nothing is paused");
    assert_eq!(site.state("backup"), TriggerState::Waiting);
    assert_eq!(browser.errors(), [] as [Value; 0]);
}
