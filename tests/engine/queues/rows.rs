//! The rows of `quartzite_queues`, by the API and by SQL.

use quartzite::{Queue, Rate};

use crate::support::{Db, assert_fails};

on_every_database!(
    the_api_and_sql_accept_the_same_rates,
    a_bad_limit_fails_its_statement_and_says_what_is_allowed,
    an_operators_limit_outlasts_a_declaration_until_the_code_changes_it,
);

fn the_api_and_sql_accept_the_same_rates(db: &Db) {
    db.open().store_queue(Queue::new("q")).unwrap();
    let set = |text: &str| db.try_sql(&format!("UPDATE quartzite_queues SET rate = '{text}'"));
    for (text, stored) in [
        ("5/s", "5/s"),
        (" 5 / S ", "5/s"),
        ("5/sec\r", "5/s"),
        ("007/second", "7/s"),
        ("100 per Minute", "100/m"),
        ("1 000/hr", "1000/h"),
        ("1000000000/day", "1000000000/d"),
    ] {
        assert_eq!(text.parse::<Rate>().expect(text).to_string(), stored);
        set(text).expect(text);
        assert_eq!(db.value("SELECT rate FROM quartzite_queues"), stored);
    }
    let bad =
        "5|0/s|-5/s|+5/s|1.5/s|1e3/s|1,000/m|/s|5/|5/ms|5/10s|5/month|5/s/s|five/s|1000000001/s";
    for text in bad.split('|') {
        assert_fails(text.parse::<Rate>(), "as in 5/s or 100/m");
        assert_fails(set(text).map(|()| text), "as in 5/s or 100/m");
    }
    set("").unwrap();
    assert_eq!(db.count("quartzite_queues WHERE rate IS NULL"), 1);
}

fn a_bad_limit_fails_its_statement_and_says_what_is_allowed(db: &Db) {
    let store = db.open();
    let insert = |values: &str| {
        db.try_sql(&format!(
            "INSERT INTO quartzite_queues (queue_name, max_running) VALUES {values}"
        ))
    };
    for count in ["0", "-1", "1000000001"] {
        assert_fails(insert(&format!("('fine', 1), ('q', {count})")), "from 1 to 1000000000");
    }
    assert_fails(store.store_queue(Queue::new("q").max_running(0)), "pause it");
    for name in [" ".to_owned(), "q".repeat(201)] {
        assert_fails(insert(&format!("('{name}', 1)")), "name");
        assert_fails(store.store_queue(Queue::new(name)), "name");
    }
    assert_eq!(db.count("quartzite_queues"), 0);

    insert("(' DEFAULT ', 2), (' Mail ', 3)").unwrap();
    assert!(insert("('Default', 4)").is_err());
    let stored: Vec<_> = store.queues().unwrap().into_iter().map(|info| info.queue).collect();
    assert_eq!(stored, [Queue::new("Mail").max_running(3), Queue::new("Default").max_running(2)]);
}

fn an_operators_limit_outlasts_a_declaration_until_the_code_changes_it(db: &Db) {
    let store = db.open();
    let declare = |count, rate| {
        store.declare_queue(Queue::new("q").max_running(count).rate(rate).unwrap()).unwrap();
        db.value("SELECT max_running, rate FROM quartzite_queues")
    };
    assert_eq!(declare(2, "5/s"), "2|5/s");
    db.sql("UPDATE quartzite_queues SET max_running = 9");
    assert_eq!(declare(2, "5/s"), "9|5/s");
    assert_eq!(declare(2, "6/s"), "9|6/s");
    assert_eq!(declare(3, "6/s"), "3|6/s");
    assert_eq!([(); 2].map(|()| store.remove_queue("q").unwrap()), [true, false]);
    let record = db.rows("SELECT source, action, subject, detail FROM quartzite_changes");
    assert!(record.contains(&"sql|edit|queue q|max_running: 2 -> 9".into()), "{record:?}");
    assert!(record.contains(&"api|remove|queue q|".into()), "{record:?}");
}
