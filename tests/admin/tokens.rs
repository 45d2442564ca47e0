//! Where the tokens come from.

use std::process::Command;

use quartzite::JobStore;
use quartzite::admin::Admin;

use crate::support::{listen, send};

const FULL: &str = "QUARTZITE_ADMIN_TOKEN";
const READ: &str = "QUARTZITE_ADMIN_READ_TOKEN";

fn store() -> JobStore {
    JobStore::in_memory().unwrap()
}

/// Runs `check` in a copy of the current test that has these variables, since a process cannot
/// safely change its own.
fn with_env(variables: &[(&str, &str)], check: impl FnOnce()) {
    const IS_COPY: &str = "QUARTZITE_TEST_COPY";
    if std::env::var_os(IS_COPY).is_some() {
        return check();
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env_remove(FULL)
        .env_remove(READ)
        .env(IS_COPY, "1")
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
}

/// Serves it, and returns what a change is answered with under each token.
fn statuses<const N: usize>(admin: Admin, tokens: [&str; N]) -> [u16; N] {
    let (listener, origin) = listen();
    std::thread::spawn(move || admin.serve(listener));
    let url = format!("{origin}/api/pause-all");
    tokens.map(|token| {
        send("POST", &url, &[("authorization", &format!("bearer {token}"))], "").status
    })
}

#[test]
fn both_tokens_are_read_from_the_environment() {
    with_env(&[(FULL, "one\n"), (READ, "two")], || {
        let admin = Admin::from_env(store()).unwrap();
        assert_eq!(admin.generated_token(), None);
        assert_eq!(statuses(admin, ["one", "two", "three"]), [200, 403, 401]);
    });
}

#[test]
fn with_no_variable_a_new_token_is_generated_each_time() {
    with_env(&[], || {
        let [admin, other] = [(); 2].map(|()| Admin::from_env(store()).unwrap());
        let token = admin.generated_token().unwrap().to_owned();
        assert!(token.len() >= 32 && !format!("{admin:?}").contains(&token));
        assert_eq!(
            statuses(admin, [&token, other.generated_token().unwrap(), ""]),
            [200, 401, 401]
        );
    });
}

#[test]
fn an_empty_token_in_the_environment_prevents_the_start() {
    with_env(&[(FULL, "")], || {
        let error = Admin::from_env(store()).unwrap_err().to_string();
        assert!(error.starts_with("QUARTZITE_ADMIN_TOKEN: it is empty"), "{error}");
    });
}

#[test]
fn a_blank_read_only_token_in_the_environment_prevents_the_start() {
    with_env(&[(FULL, "one"), (READ, " \t")], || {
        let error = Admin::from_env(store()).unwrap_err().to_string();
        assert!(error.starts_with("QUARTZITE_ADMIN_READ_TOKEN: it is empty"), "{error}");
    });
}

#[test]
fn a_token_that_could_not_work_is_refused() {
    let refusal = |admin: quartzite::Result<Admin>| admin.unwrap_err().to_string();
    assert!(refusal(Admin::new(store(), "  ")).contains("empty"));
    assert!(refusal(Admin::new(store(), "pässword")).contains("ASCII"));
    assert!(refusal(Admin::new(store(), "one").unwrap().read_token(" one")).contains("the same"));
}
