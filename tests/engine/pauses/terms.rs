//! A pause's reason, author and end.

use quartzite::{JobStore, Pause, PauseInfo, Scope};

use super::routes::{ROUTES, Route, record, role, row_of, scopes_over, trigger};
use crate::support::{Db, World, assert_fails, secs, t0};

on_every_database!(
    the_author_is_the_name_given_or_else_the_role,
    a_second_pause_never_shortens_the_first,
    an_edit_of_the_end_alone_may_shorten_a_pause,
    whoever_edits_a_reason_becomes_its_author,
    terms_on_a_row_with_no_pause_of_its_own_do_not_pass_to_a_later_pause,
    the_overview_says_what_holds_a_row,
    bad_terms_and_unknown_names_are_refused_and_change_nothing,
);

#[track_caller]
fn the_pause(store: &JobStore) -> PauseInfo {
    let [pause] = store.pauses_in(&trigger("t"), 9).unwrap().try_into().unwrap();
    pause
}

fn world(db: &Db) -> World {
    let world = World::new(db);
    world.add("t", "@yearly");
    world
}

fn edit_terms(db: &Db, scope: &Scope, assignments: &str) {
    let table = if let Scope::Trigger(_) = scope { "triggers" } else { "pauses" };
    db.sql(&format!("UPDATE quartzite_{table} SET {assignments} WHERE {}", row_of(scope)));
}

fn the_author_is_the_name_given_or_else_the_role(db: &Db) {
    let world = world(db);
    let named = world.acting_as(" deploy ");
    for scope in scopes_over("t") {
        for (route, store, author) in [
            (Route::Api, &named, Some("deploy")),
            (Route::Api, world.store(), role(db)),
            (Route::Sql, &named, role(db)),
        ] {
            route.pause_with(db, store, &scope, Some(" a bug "), None);
            let pause = the_pause(store);
            assert_eq!(
                (pause.reason.as_deref(), pause.paused_by.as_deref()),
                (Some("a bug"), author)
            );
            assert!(pause.paused_time.is_some());
            route.resume(db, store, &scope);
            let source = if route == Route::Api { "api" } else { "sql" };
            let entry = format!("{}|{source}", author.unwrap_or_default());
            assert!(
                db.rows("SELECT actor, source FROM quartzite_changes")
                    .ends_with(&[entry.clone(), entry])
            );
            assert_eq!(db.cell("t", "reason, paused_by, until_time"), "||");
        }
    }
}

fn a_second_pause_never_shortens_the_first(db: &Db) {
    let world = world(db);
    let (soon, late) = (Some(World::millis(100)), Some(World::millis(200)));
    for scope in [trigger("t"), Scope::Job("ok".into()), Scope::All] {
        for route in ROUTES {
            for (first, second, end) in
                [(soon, late, late), (late, soon, late), (None, soon, None), (soon, None, None)]
            {
                for reason in [None, Some("second")] {
                    Route::Api.pause_with(
                        db,
                        &world.acting_as("first"),
                        &scope,
                        Some("first"),
                        first,
                    );
                    route.pause_with(db, &world, &scope, reason, second);
                    let pause = the_pause(&world);
                    let author = if reason.is_some() { role(db) } else { Some("first") };
                    assert_eq!(
                        (
                            pause.until_time.map(|time| time.timestamp_millis()),
                            pause.reason.as_deref(),
                            pause.paused_by.as_deref(),
                            pause.paused_time
                        ),
                        (end, reason.or(Some("first")), author, Some(t0())),
                        "{scope} by {route:?}"
                    );
                    route.resume(db, &world, &scope);
                    assert_eq!(db.state("t"), "WAITING", "one resume lifts both");
                }
            }
        }
    }
}

fn an_edit_of_the_end_alone_may_shorten_a_pause(db: &Db) {
    let world = world(db);
    for (scope, end) in [(trigger("t"), 10), (Scope::All, 20)] {
        world.pause(scope.clone()).unwrap();
        world.run(1);
        edit_terms(db, &scope, &format!("until_time = {}", World::millis(end)));
        world.run(8);
        assert_eq!(db.state("t"), "PAUSED");
        world.run(1);
        assert_eq!(db.state("t"), "WAITING");
    }
}

fn whoever_edits_a_reason_becomes_its_author(db: &Db) {
    let world = world(db);
    for scope in [trigger("t"), Scope::All] {
        world.acting_as("first").pause(Pause::new(scope.clone()).reason("old")).unwrap();
        for (edit, author) in [
            (format!("until_time = {}", World::millis(9)), Some("first")),
            ("reason = 'new'".into(), role(db)),
            ("reason = 'newer', paused_by = 'third'".into(), Some("third")),
        ] {
            edit_terms(db, &scope, &edit);
            assert_eq!(the_pause(&world).paused_by.as_deref(), author, "{scope}: {edit}");
        }
        world.resume(scope).unwrap();
    }
}

fn terms_on_a_row_with_no_pause_of_its_own_do_not_pass_to_a_later_pause(db: &Db) {
    let world = world(db);
    let end = World::millis(10);
    db.set("t", &format!("reason = 'stray', until_time = {end}"));
    db.sql(&format!(
        "INSERT INTO quartzite_triggers (trigger_name, job_name, schedule, reason, until_time) VALUES ('u', 'ok', '@yearly', 'stray', {end});
         UPDATE quartzite_triggers SET trigger_state = 'PAUSED'"
    ));
    world.run(60);
    assert_eq!(
        db.rows("SELECT trigger_state, reason, until_time FROM quartzite_triggers"),
        ["PAUSED||"; 2]
    );
}

fn the_overview_says_what_holds_a_row(db: &Db) {
    let world = world(db);
    let because = || db.value("SELECT paused_because FROM quartzite_overview");
    assert_eq!(because(), "");
    let ops = world.acting_as("ops");
    ops.pause(Pause::new(trigger("t")).reason("unpaid").lasting(secs(60))).unwrap();
    let own = "paused by ops since 2031-03-03 00:00:00 UTC until 2031-03-03 00:01:00 UTC: unpaid";
    assert_eq!(because(), own);
    ops.pause(Scope::trigger_group("another")).unwrap();
    for (scope, words) in scopes_over("t")[1..].iter().zip([
        "job ok",
        "trigger group DEFAULT",
        "job group DEFAULT",
        "all triggers",
    ]) {
        ops.pause(scope.clone()).unwrap();
        assert_eq!(
            because(),
            format!("{own}; {words} paused by ops since 2031-03-03 00:00:00 UTC")
        );
        ops.resume(scope.clone()).unwrap();
    }
}

fn bad_terms_and_unknown_names_are_refused_and_change_nothing(db: &Db) {
    let world = world(db);
    let too_long = |length| format!("'{}'", "é".repeat(length));
    for (cell, value, words) in [
        ("until_time", "1930000000".to_owned(), "Unix milliseconds"),
        ("until_time", "3600".to_owned(), "Unix milliseconds"),
        ("until_time", "1930000000000000".to_owned(), "Unix milliseconds"),
        (
            "until_time",
            "'2031-03-04'".to_owned(),
            if role(db).is_some() { "bigint" } else { "Unix milliseconds" },
        ),
        ("reason", too_long(1001), "1,000 characters"),
        ("paused_by", too_long(201), "paused_by 200"),
    ] {
        assert_fails(
            db.try_sql(&format!(
                "UPDATE quartzite_triggers SET trigger_state = 'PAUSED', {cell} = {value}"
            )),
            words,
        );
        assert_fails(
            db.try_sql(&format!(
                "INSERT INTO quartzite_pauses (scope, {cell}) VALUES ('all', {value})"
            )),
            words,
        );
    }
    assert_fails(
        db.try_sql("INSERT INTO quartzite_pauses (scope, name) VALUES ('job', 'typo')"),
        "no such job",
    );
    assert_fails(world.pause(Scope::Job("typo".into())), "typo");
    assert_fails(world.pause(Pause::new(Scope::All).reason("é".repeat(1001))), "reason");
    assert_fails(world.pause(Pause::new(Scope::All).until(t0())), "not in the future");
    assert_fails(world.pause(Pause::new(Scope::All).lasting(std::time::Duration::MAX)), "end");
    assert_eq!(
        (db.state("t").as_str(), db.count("quartzite_pauses"), record(db)),
        ("WAITING", 0, vec![])
    );
    for route in ROUTES {
        route.pause_with(db, &world, &Scope::All, Some(&"é".repeat(1000)), None);
    }
}
