//! Reaching a PostgreSQL server: URLs, TLS, and what is found there.

use std::net::TcpListener;
use std::sync::mpsc::channel;
use std::time::Duration;

use quartzite::{Job, JobQuery, JobStore, Scheduler};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::support::server::{PASSWORD, Server};
use crate::support::{Child, Db, PATIENCE, assert_fails, eventually, once};

on_postgres!(
    every_call_works_inside_a_runtime,
    the_password_is_in_no_message,
    a_newer_format_and_a_missing_one_are_refused,
    sslmode_means_what_it_does_to_libpq,
    certificates_made_as_postgresqls_manual_says_are_accepted,
    a_host_that_never_answers_is_passed_over,
    a_password_that_is_changed_in_its_file_needs_no_restart,
    a_connection_to_a_read_only_server_is_not_kept,
    of_several_hosts_one_that_is_read_only_is_passed_over,
    running_out_of_descriptors_is_an_error_that_passes,
    a_database_that_is_not_utf8_is_refused,
    another_role_can_edit_tables_in_a_users_own_schema,
);

fn every_call_works_inside_a_runtime(db: &Db) {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
        let (send, ran) = channel();
        let scheduler = Scheduler::builder(db.open())
            .handler("j", move |_| Ok(send.send(())?))
            .build()
            .unwrap();
        scheduler.start().unwrap();
        scheduler.transaction(|changes| changes.schedule(Job::new("j"), once("t"))).unwrap();
        ran.recv_timeout(PATIENCE).unwrap();
        assert_eq!(scheduler.health().unwrap().instances.len(), 1);
        drop(scheduler);
    });
    assert_eq!(db.outcomes("j"), ["SUCCEEDED"]);
}

fn the_password_is_in_no_message(db: &Db) {
    let url = &db.location;
    let store = db.open();
    assert!(!format!("{store:?} {}", store.location()).contains(PASSWORD));
    for (bad, reason) in [
        (url.replace(PASSWORD, &format!("{PASSWORD}x")), "password authentication failed"),
        (url.replace(PASSWORD, &format!("x@{PASSWORD}")), "%40"),
        (url.replace("/test", "/missing"), "does not exist"),
        (url.replace("postgres://", "postgress://"), "postgres:// URL"),
        (url.replace("@127.0.0.1", "").replace("app:", "127.0.0.1:"), "port"),
        (format!("postgres:app:{PASSWORD}"), "write it as"),
        (format!("{url}?sslmode={PASSWORD}"), "sslmode must be"),
        (format!("{url}?password={PASSWORD}&nonsense=1"), "nonsense"),
    ] {
        let error = JobStore::open(&bad).unwrap_err();
        let message = format!("{error} {error:?}");
        assert!(message.contains(reason) && !message.contains(PASSWORD), "{message}");
    }
}

fn a_newer_format_and_a_missing_one_are_refused(db: &Db) {
    assert_fails(JobStore::options().must_exist().open(&db.location), "no Quartzite tables");
    drop(db.open());
    db.sql("UPDATE quartzite_meta SET value = '99' WHERE name = 'format'");
    assert_fails(JobStore::open(&db.location), "format 99");
}

fn sslmode_means_what_it_does_to_libpq(_: &Db) {
    let server = Server::new();
    let url = server.new_database();
    let open = |options: &str| {
        JobStore::open(format!(
            "{url}?{}",
            options.replace("FOLDER", server.folder.to_str().unwrap())
        ))
    };
    assert_fails(open("sslmode=require"), "TLS");

    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    for name in ["ca", "other"] {
        server.run(
            "openssl",
            &format!("{request} -subj /CN={name} -keyout {name}.key -out {name}.crt"),
        );
    }
    let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost";
    server.run(
        "openssl",
        &format!(
            "{request} {leaf} -subj /CN=localhost -keyout data/server.key -out data/server.crt"
        ),
    );
    server.configure("ssl = on");
    std::fs::write(
        server.folder.join("data/pg_hba.conf"),
        "hostssl all all 127.0.0.1/32 scram-sha-256",
    )
    .unwrap();
    server.control("restart");

    for options in ["", "sslmode=require", "sslmode=verify-ca&sslrootcert=FOLDER/ca.crt"] {
        open(options).unwrap();
    }
    assert_fails(open("sslmode=disable"), "no pg_hba.conf entry");
    assert_fails(open("sslmode=verify-ca&sslrootcert=FOLDER/other.crt"), "UnknownIssuer");
    assert_fails(open("sslmode=require&sslrootcert=FOLDER/other.crt"), "UnknownIssuer");
    assert_fails(open("sslmode=verify-full&sslrootcert=system"), "UnknownIssuer");
    assert_fails(open("sslmode=verify-full&sslrootcert=FOLDER/ca.crt"), "not valid for name");
    let by_name = url.replace("127.0.0.1", "localhost");
    JobStore::open(format!(
        "{by_name}?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert={}/ca.crt",
        server.folder.display()
    ))
    .unwrap();
}

fn certificates_made_as_postgresqls_manual_says_are_accepted(_: &Db) {
    let server = Server::new();
    let (url, folder) = (server.new_database(), server.folder.display());
    let open = |mode: &str, root: &str| JobStore::open(format!("{url}?sslmode={mode}{root}"));
    let key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout";
    server.run("openssl", &format!("req -x509 {key} data/server.key -out data/server.crt"));
    server.configure("ssl = on");
    server.control("restart");
    open("verify-ca", &format!("&sslrootcert={folder}/data/server.crt")).unwrap();

    // Before OpenSSL 3.2 this makes a certificate of version 1.
    server.run("openssl", &format!("req -x509 {key} ca.key -out ca.crt"));
    assert!(open("verify-ca", &format!("&sslrootcert={folder}/ca.crt")).is_err());
    server.run("openssl", &format!("req -new {key} data/server.key -out request"));
    server.run("openssl", "x509 -req -in request -CA ca.crt -CAkey ca.key -out data/server.crt");
    server.control("restart");
    open("require", "").unwrap();
}

fn a_host_that_never_answers_is_passed_over(db: &Db) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = listener.local_addr().unwrap();
    let both = db.location.replace('@', &format!("@{silent},"));
    JobStore::open(format!("{both}?connect_timeout=3")).unwrap().jobs(&JobQuery::new()).unwrap();
    let alone = format!("postgres://app@{silent}/app?connect_timeout=1");
    assert_fails(JobStore::open(alone), "did not answer");
}

fn end_the_stores_sessions(db: &Db) {
    let sessions =
        "pg_stat_activity WHERE datname = current_database() AND application_name = 'quartzite'";
    db.sql(&format!("SELECT pg_terminate_backend(pid) FROM {sessions}"));
    eventually("they have ended", || db.count(sessions) == 0);
}

fn a_password_that_is_changed_in_its_file_needs_no_restart(db: &Db) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let set_password = |password: &str| {
        db.sql(&format!("ALTER ROLE rotated PASSWORD '{password}'"));
        std::fs::write(&file, format!("*:*:*:rotated:{password}")).unwrap();
    };
    db.sql("CREATE ROLE rotated SUPERUSER LOGIN");
    set_password("first");
    let url = db.location.replace(&format!("app:{PASSWORD}"), "rotated");
    let store = JobStore::open(format!("{url}?passfile={}", file.path().display())).unwrap();
    set_password("second");
    end_the_stores_sessions(db);
    store.declare_job(Job::new("j")).unwrap();
}

fn a_connection_to_a_read_only_server_is_not_kept(db: &Db) {
    let store = db.open();
    let alter = |change: &str| {
        let name = db.value("SELECT current_database()");
        db.sql(&format!("ALTER DATABASE {name} {change}"));
    };
    alter("SET default_transaction_read_only = on");
    end_the_stores_sessions(db);
    assert_fails(store.declare_job(Job::new("j")), "read-only");
    alter("RESET default_transaction_read_only");
    store.declare_job(Job::new("j")).unwrap();
}

fn of_several_hosts_one_that_is_read_only_is_passed_over(_: &Db) {
    let [standby, primary] = [(); 2].map(|()| Server::new());
    standby.configure("default_transaction_read_only = on");
    standby.control("restart");
    let hosts = format!("127.0.0.1:{},127.0.0.1:{}", standby.port, primary.port);
    let store = JobStore::open(format!("postgres://app:{PASSWORD}@{hosts}/postgres")).unwrap();
    store.declare_job(Job::new("j")).unwrap();
}

fn running_out_of_descriptors_is_an_error_that_passes(db: &Db) {
    // The limit holds for a whole process.
    if Child::role().is_none() {
        assert!(Child::spawn(db, "limited").wait().success());
        return assert_eq!(db.count("quartzite_jobs"), 1);
    }
    let store =
        JobStore::options().busy_timeout(Duration::from_secs(1)).open(&db.location).unwrap();
    end_the_stores_sessions(db);
    let usual = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..usual }).unwrap();
    assert_fails(JobStore::open(&db.location), "Too many open files");
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert_fails(store.declare_job(Job::new("early")), "Too many open files")
            });
        }
    });
    setrlimit(Resource::Nofile, usual).unwrap();
    eventually("it connects", || store.declare_job(Job::new("late")).is_ok());
}

fn a_database_that_is_not_utf8_is_refused(db: &Db) {
    db.sql("CREATE DATABASE bytes ENCODING SQL_ASCII TEMPLATE template0");
    let (server, _) = db.location.rsplit_once('/').unwrap();
    assert_fails(JobStore::open(format!("{server}/bytes")), "must be UTF8");
}

fn another_role_can_edit_tables_in_a_users_own_schema(db: &Db) {
    db.sql("CREATE SCHEMA app");
    db.open().schedule(Job::new("j"), once("t")).unwrap();
    db.sql(
        "CREATE ROLE operator; GRANT USAGE ON SCHEMA app TO operator;
         GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA app TO operator;
         REVOKE ALL ON quartzite_meta FROM operator; SET ROLE operator;
         INSERT INTO app.quartzite_pauses (scope) VALUES ('all');
         UPDATE app.quartzite_triggers SET priority = 1; RESET ROLE",
    );
    assert_eq!(db.state("t"), "PAUSED");
}
