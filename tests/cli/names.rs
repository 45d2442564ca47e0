//! What a name stands for, in `pause`, `resume`, `remove` and the rest.

use quartzite::{Job, Key, Trigger, TriggerQuery, TriggerState};

use crate::support::Folder;

fn with_triggers(keys: &[(&str, &str)]) -> Folder {
    let folder = Folder::new();
    let store = folder.store();
    for &key in keys {
        store.schedule(Job::new(("work", "sync")), Trigger::new(key, "@daily").unwrap()).unwrap();
    }
    folder
}

fn paused(folder: &Folder) -> Vec<Key> {
    let paused = folder.store().triggers(&TriggerQuery::new().state(TriggerState::Paused));
    paused.unwrap().into_iter().map(|info| info.trigger.key).collect()
}

#[test]
fn a_name_finds_its_trigger_in_any_group_whatever_dots_it_has() {
    let folder = with_triggers(&[("eu.west", "backup.sh"), ("DEFAULT", "other")]);
    for name in ["backup.sh", "' backup.sh '", "eu.west.backup.sh", "backup.sh --group eu.west"] {
        assert_eq!(folder.json(&format!("pause {name}"))["changed"], 1);
        assert_eq!(paused(&folder), [Key::new("eu.west", "backup.sh")]);
        assert_eq!(folder.json(&format!("pause {name}"))["changed"], 0);
        assert_eq!(folder.json(&format!("resume {name}"))["changed"], 1);
    }
}

#[test]
fn an_ambiguous_name_is_refused_with_the_candidates() {
    let folder = with_triggers(&[("a", "x"), ("b", "x"), ("DEFAULT", "a.x")]);
    folder.refuses("pause x", "a.x, b.x");
    folder.refuses("remove a.x", "DEFAULT.a.x, a.x");
    folder.ok("pause DEFAULT.a.x");
    folder.ok("pause x --group a");
    assert_eq!(paused(&folder), [Key::from("a.x"), Key::new("a", "x")]);
}

#[test]
fn an_unknown_name_group_or_job_is_an_error_and_pauses_nothing() {
    let folder = with_triggers(&[("billing", "nightly")]);
    for command in ["pause", "resume", "show", "history", "fire", "interrupt", "remove"] {
        folder.refuses(&format!("{command} nihgtly"), "trigger nihgtly does not exist");
        folder.refuses(&format!("{command} --job snyc"), "job snyc does not exist");
    }
    folder.refuses("pause Nightly", "did you mean billing.nightly?");
    folder.refuses("pause --group biling", "group biling does not exist");
    folder.refuses("pause --job-group wrok", "group wrok does not exist");
    folder.refuses("pause sync", "use --job");
    folder.refuses("pause", "--all");
    assert!(paused(&folder).is_empty() && folder.store().pauses().unwrap().is_empty());
}

#[test]
fn each_scope_says_how_many_it_changed() {
    let folder = with_triggers(&[("a", "1"), ("a", "2"), ("b", "3")]);
    for (scope, count) in
        [("--group a", 2), ("--job sync", 3), ("--job-group work", 3), ("--all", 3)]
    {
        assert!(
            folder.ok(&format!("pause {scope}")).starts_with(&format!("Paused {count} triggers"))
        );
        assert_eq!(paused(&folder).len(), count);
        assert_eq!(folder.json(&format!("resume {scope}"))["changed"], count);
    }
}

#[test]
fn a_paused_group_that_has_been_emptied_can_still_be_resumed() {
    let folder = with_triggers(&[("a", "1")]);
    for line in ["pause --group a", "remove a.1", "resume --group a"] {
        folder.ok(line);
    }
    assert!(folder.store().pauses().unwrap().is_empty());
}

#[test]
fn remove_takes_the_job_that_add_made_and_no_job_that_is_still_wanted() {
    let folder = with_triggers(&[("work", "sync")]);
    for line in [
        "add plain -s @daily -- true",
        "add custom -s @daily --handler export",
        "add kept -s @daily -- true",
        "add shared -s @daily -- true",
        "add second -s @hourly --job shared",
        "remove plain",
        "remove custom",
        "remove kept --keep-job",
        "remove shared",
        "remove sync",
    ] {
        folder.ok(line);
    }
    let names = |line| -> Vec<String> {
        let items = folder.json(line).as_array().unwrap().clone();
        items.iter().map(|item| item["key"]["name"].as_str().unwrap().into()).collect()
    };
    assert_eq!(names("list --jobs"), ["kept", "shared", "sync"]);
    assert_eq!(names("list"), ["second"]);
    folder.ok("remove --job shared");
    assert!(names("list").is_empty());
}

#[test]
fn a_slip_of_a_name_neither_removes_nor_doubles_a_trigger() {
    let folder = Folder::new();
    folder.ok("add sync --schedule @daily -- true");
    folder.ok("add acme --group ops --schedule @daily --job sync");
    folder.ok("remove sync");
    folder.refuses("remove sync", "use --job");
    folder.refuses(
        "add ops.acme --replace --schedule @hourly -- true",
        "add acme --group ops --replace",
    );
    assert_eq!(folder.store().triggers(&quartzite::TriggerQuery::new()).unwrap().len(), 1);
}
