//! libpq's settings, tried on the command and on `psql` side by side.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::process::{Command, Output, Stdio};

use quartzite::postgres::{Client, NoTls};
use rustix::process::Signal;

use crate::server::{PASSWORD, Server, program};
use crate::support::{BINARY, Daemon, Folder, text, wait_for};

/// Who a session is, and how it came.
const SESSION: &str = "SELECT concat_ws(' ', session_user, current_database(),
    CASE WHEN inet_client_addr() IS NULL THEN 'socket' ELSE coalesce(version, 'clear') END,
    client_dn, nullif(current_setting('my.note', true), '')) FROM pg_stat_ssl WHERE pid = pg_backend_pid()";

/// A server with a store in the database `app`, which records the session that changes a calendar.
struct Trial {
    server: Server,
    home: Folder,
    owner: Client,
}

impl Trial {
    fn new() -> Self {
        let (server, home) = (Server::new(), Folder::new());
        server.configure(&format!("unix_socket_directories = '{}'", server.folder.display()));
        server.control("restart");
        let url = |name| format!("postgres://app:{PASSWORD}@127.0.0.1:{}/{name}", server.port);
        let mut first = Client::connect(&url("postgres"), NoTls).unwrap();
        first.batch_execute("CREATE DATABASE app").unwrap();
        first.batch_execute(r"CREATE ROLE odd SUPERUSER LOGIN PASSWORD 'a:b\c ''d@'").unwrap();
        home.ok(&format!("--db {} init", url("app")));
        let mut owner = Client::connect(&url("app"), NoTls).unwrap();
        let recorder = format!(
            "CREATE TABLE sessions (session TEXT);
             CREATE FUNCTION record() RETURNS TRIGGER LANGUAGE plpgsql AS $$
                 BEGIN INSERT INTO sessions (session) {SESSION}; RETURN NULL; END $$;
             CREATE TRIGGER record AFTER INSERT ON quartzite_calendars EXECUTE FUNCTION record()"
        );
        owner.batch_execute(&recorder).unwrap();
        Self { server, home, owner }
    }

    /// Turns TLS on, with a certificate for `localhost` from the authority `ca`.
    fn with_tls() -> Self {
        let trial = Self::new();
        let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let leaf = "-CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost";
        for (name, file, issuer) in [
            ("ca", "ca", "-batch"),
            ("other", "other", "-batch"),
            ("localhost", "data/server", leaf),
            ("app", "client", leaf),
        ] {
            let files = format!("-keyout {file}.key -out {file}.crt");
            trial.server.run("openssl", &format!("{request} {issuer} -subj /CN={name} {files}"));
        }
        trial.server.configure("ssl = on\nssl_ca_file = '../ca.crt'");
        trial.admit("host all all 127.0.0.1/32 scram-sha-256");
        trial
    }

    /// Replaces `pg_hba.conf`, and waits until new sessions are sure to follow it.
    fn admit(&self, rule: &str) {
        let rules = format!("local all all scram-sha-256\n{rule}\n");
        std::fs::write(self.server.folder.join("data/pg_hba.conf"), rules).unwrap();
        let log = self.server.folder.join("log");
        let reloads = || std::fs::read_to_string(&log).unwrap().matches("SIGHUP").count();
        let before = reloads();
        self.server.control("reload");
        wait_for("the reload", || (reloads() > before).then_some(()));
    }

    fn expand(&self, text: &str) -> String {
        text.replace("{port}", &self.server.port.to_string())
            .replace("{server}", self.server.folder.to_str().unwrap())
            .replace("{password}", PASSWORD)
    }

    /// Writes a file in the home folder that only its owner can read.
    fn write(&self, name: &str, content: &str) {
        let path = self.home.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, self.expand(content)).unwrap();
        std::fs::set_permissions(path, Permissions::from_mode(0o600)).unwrap();
    }

    fn install(&self, from: &str, name: &str) {
        let content = std::fs::read_to_string(self.server.folder.join(from)).unwrap();
        self.write(&format!(".postgresql/{name}"), &content);
    }

    /// Whatever a case leaves out, the host and port are this server's.
    fn command(&self, program: impl AsRef<std::path::Path>, variables: &str) -> Command {
        let mut command = self.home.program(program);
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("HOME", self.home.path("")).env("PGSYSCONFDIR", self.home.path("etc"));
        let all = self.expand(&format!("PGHOST=127.0.0.1 PGPORT={{port}} {variables}"));
        command.envs(all.split_whitespace().map(|pair| pair.split_once('=').unwrap()));
        command
    }

    fn psql(&self, variables: &str, location: &str) -> Output {
        let arguments = ["-XwAtc", SESSION, "-d", &self.expand(location)];
        self.command(program("psql"), variables).args(arguments).output().unwrap()
    }

    fn quartzite(&self, variables: &str, location: &str) -> Output {
        let name = format!("calendar{}", fastrand::u64(..));
        let arguments = ["--db", &self.expand(location), "calendar", "set", &name, "SUN"];
        self.command(BINARY, variables).args(arguments).output().unwrap()
    }

    #[track_caller]
    fn both_reach(&mut self, variables: &str, location: &str, session: &str) {
        let (theirs, ours) = (self.psql(variables, location), self.quartzite(variables, location));
        assert_eq!(text(&theirs.stdout).trim(), session, "psql: {}", text(&theirs.stderr));
        assert!(ours.status.success(), "{variables} {location}: {}", text(&ours.stderr));
        let rows = self.owner.query("DELETE FROM sessions RETURNING session", &[]).unwrap();
        assert_eq!(rows[0].get::<_, &str>(0), session, "{variables} {location}");
    }

    #[track_caller]
    fn both_refuse(&self, variables: &str, location: &str, cause: &str) {
        assert!(!self.psql(variables, location).status.success(), "psql took {location}");
        self.we_refuse(variables, location, cause);
    }

    #[track_caller]
    fn we_refuse(&self, variables: &str, location: &str, cause: &str) {
        let ours = self.quartzite(variables, location);
        let error = text(&ours.stderr);
        assert!(!ours.status.success(), "{variables} {location} was accepted");
        assert!(error.contains(cause) && !error.contains(PASSWORD), "{location}: {error}");
    }
}

const URL: &str = "postgres://app:{password}@127.0.0.1:{port}/app";
const SIGNED_IN: &str = "PGUSER=app PGPASSWORD={password}";

#[test]
#[ignore = "needs PostgreSQL's initdb, pg_ctl and psql"]
fn variables_and_both_kinds_of_string_mean_what_they_do_to_psql() {
    let mut trial = Trial::new();
    let wrong = "PGUSER=nobody PGPASSWORD=wrong PGDATABASE=none PGSSLMODE=require";
    for (variables, location, session) in [
        (SIGNED_IN, "postgres://", "app app clear"),
        (SIGNED_IN, "postgresql:///app?gssencmode=disable&client_encoding=UTF8", "app app clear"),
        (SIGNED_IN, "postgres://127.0.0.1?keepalives_count=3&connect_timeout=0", "app app clear"),
        (SIGNED_IN, "hostaddr=127.0.0.1 target_session_attrs=primary", "app app clear"),
        (SIGNED_IN, "host={server} sslmode=require", "app app socket"),
        (SIGNED_IN, "postgres:///app?host={server}", "app app socket"),
        (SIGNED_IN, "host={server}/none,127.0.0.1 port={port}", "app app clear"),
        ("PGHOST={server} PGPASSWORD={password}", "user = app", "app app socket"),
        ("PGOPTIONS=-cmy.note=variable", URL, "app app clear variable"),
        ("PGDATABASE=app", r"user=odd password='a:b\\c \'d@'", "odd app clear"),
        ("", "postgres://odd:a%3Ab%5Cc%20'd%40@/app", "odd app clear"),
        (SIGNED_IN, "dbname=app options='-c my.note=a://b'", "app app clear a://b"),
        (wrong, &format!("{URL}?sslmode=disable"), "app app clear"),
        (wrong, "user=app password={password} dbname='' sslmode=prefer", "app app clear"),
    ] {
        trial.both_reach(variables, location, session);
    }
    for (variables, location, cause) in [
        ("PGSSLMODE=require", URL, "TLS"),
        ("PGREQUIRESSL=1", URL, "TLS"),
        ("", &format!("{URL}?ssl=true"), "TLS"),
        ("PGSSLMODE=requir", URL, "sslmode (from PGSSLMODE) must be"),
        ("PGCHANNELBINDING=require", URL, "channel binding"),
        ("PGGSSENCMODE=require", URL, "gssencmode (from PGGSSENCMODE)"),
        ("PGTARGETSESSIONATTRS=standby", URL, "target_session_attrs"),
        ("PGREQUIREPEER=someone", "host={server} user=app password={password}", "requirepeer"),
        ("", "user=app colour=red", "colour"),
        ("", "user=app password=a {password}", "single quotes"),
        ("", "user=app password=a {password}=b", "single quotes"),
        ("", "user=app password='{password}", "closing quote"),
        ("", "user=app dbname= password={password}", "part of another setting"),
    ] {
        trial.both_refuse(variables, location, cause);
    }
    trial.we_refuse("PGREQUIREAUTH=scram-sha-256", URL, "require_auth (from PGREQUIREAUTH) is not");
}

#[test]
#[ignore = "needs PostgreSQL's initdb, pg_ctl and psql"]
fn password_files_and_service_files_mean_what_they_do_to_psql() {
    let mut trial = Trial::new();
    trial.both_refuse("", "user=app", "asks for a password");
    let lines = [
        "# 127.0.0.1:*:*:app:wrong",
        "127.0.0.1:{port}:other:app:wrong",
        r"\*:*:*:app:wrong",
        "127.0.0.1:{port}:app:app:{password}\r",
        r"*:*:*:odd:a\:b\\c 'd@:ignored",
        "*:*:*:*:wrong",
    ];
    trial.write(".pgpass", &lines.join("\n"));
    trial.both_reach("", "user=app", "app app clear");
    trial.both_reach("", "postgres://odd@/app", "odd app clear");
    trial.both_refuse("PGPASSWORD=wrong", "user=app", "authentication failed");
    trial.both_refuse("", "user=app host={server}", "authentication failed");
    trial.write("other", "{server}:*:*:*:{password}");
    trial.both_reach("PGPASSFILE=other", "user=app host={server}", "app app socket");
    trial.both_reach("", "postgres://app@?host={server}&passfile=other", "app app socket");
    std::fs::set_permissions(trial.home.path(".pgpass"), Permissions::from_mode(0o644)).unwrap();
    trial.both_refuse("", "user=app", "chmod 600");

    let service = |name: &str, note: &str| {
        format!(
            "[{name}]\n# Ours\n  user=app\nuser=second\npassword={{password}}\noptions=-cmy.note={note}\n\n"
        )
    };
    trial
        .write(".pg_service.conf", &(service("a", "home") + "[tls]\nsslmode=require\n[bad]\nuser"));
    trial.write("etc/pg_service.conf", &(service("a", "etc") + &service("b", "etc")));
    trial.write("named", &service("a", "named"));
    trial.both_reach("PGUSER=nobody", "service=a", "app app clear home");
    trial.both_reach("PGSERVICE=b", "postgres://", "app app clear etc");
    trial.both_reach("PGSERVICEFILE=named", "postgres://?service=a", "app app clear named");
    trial.both_reach("PGSERVICE=b", "service=a options=-cmy.note=string", "app app clear string");
    trial.both_refuse("PGSERVICE=tls PGSSLMODE=disable", URL, "TLS");
    trial.both_refuse("PGSERVICE=none", URL, "service (from PGSERVICE) is in no service file");
    trial.both_refuse("PGSERVICEFILE=none", "service=b", "cannot read the service file");
    trial.both_refuse("", "service=bad", "line 11 of");
}

#[test]
#[ignore = "needs PostgreSQL's initdb, pg_ctl and psql, and openssl"]
fn tls_is_never_weaker_than_psqls() {
    let mut trial = Trial::with_tls();
    let by_name = &format!("{URL}?host=localhost&hostaddr=127.0.0.1");
    let full = "PGSSLMODE=verify-full PGSSLROOTCERT={server}/ca.crt";
    trial.both_reach("", URL, "app app TLSv1.3");
    trial.both_reach("PGSSLMODE=disable", URL, "app app clear");
    trial.both_reach("PGSSLMAXPROTOCOLVERSION=TLSv1.2 PGSSLSNI=0", URL, "app app TLSv1.2");
    trial.both_reach("PGCHANNELBINDING=require", URL, "app app TLSv1.3");
    trial.both_reach(full, by_name, "app app TLSv1.3");
    trial.both_refuse(full, URL, "not valid for name");
    trial.we_refuse(&format!("{full} PGSSLCRL=list"), by_name, "sslcrl (from PGSSLCRL) is not");

    trial.install("other.crt", "root.crt");
    trial.both_refuse("PGSSLMODE=require", URL, "UnknownIssuer");
    trial.install("ca.crt", "root.crt");
    trial.both_reach("PGSSLMODE=verify-ca", URL, "app app TLSv1.3");
    trial.write(".postgresql/root.crl", "");
    trial.we_refuse("PGSSLMODE=verify-ca", URL, "root.crl");
    std::fs::remove_file(trial.home.path(".postgresql/root.crl")).unwrap();

    trial.admit("hostnossl all all 127.0.0.1/32 scram-sha-256");
    trial.both_reach("", URL, "app app clear");
    trial.both_refuse("PGPASSWORD=wrong", "user=app", "authentication failed");
    trial.both_refuse("PGSSLMODE=require", URL, "no pg_hba.conf entry");

    trial.server.configure("ssl_max_protocol_version = 'TLSv1.2'");
    trial.admit("hostssl all all 127.0.0.1/32 cert");
    trial.both_refuse("", "user=app", "certificate");
    trial.install("client.crt", "postgresql.crt");
    trial.install("client.key", "postgresql.key");
    trial.both_reach("", "user=app", "app app TLSv1.2 /CN=app");
    trial.both_refuse("PGSSLMINPROTOCOLVERSION=TLSv1.3", "user=app", "ProtocolVersion");
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn a_program_inherits_pgpassword_only_if_it_is_not_the_stores() {
    let trial = Trial::new();
    let url = trial.expand(URL);
    let script = r#"'echo "[$PGPASSWORD] [$QUARTZITE_DB]"'"#;
    trial.home.ok(&format!("--db {url} add j --schedule @yearly -- sh -c {script}"));
    for (variables, location, inherited) in [
        (SIGNED_IN, "dbname=app", "[] [dbname=app]"),
        ("PGPASSWORD=for-pg-dump", "user=app password={password}", "[for-pg-dump] []"),
    ] {
        let mut run = trial.command(BINARY, variables);
        run.env("QUARTZITE_DB", trial.expand(location)).stdout(Stdio::null());
        let mut daemon = Daemon::start(run.arg("run"));
        wait_for("the daemon", || {
            assert_eq!(daemon.0.try_wait().unwrap(), None);
            trial.home.output(&format!("--db {url} status")).status.success().then_some(())
        });
        let said = trial.home.ok(&format!("--db {url} fire j --wait"));
        assert!(said.contains(inherited), "{said}");
        daemon.end(Signal::TERM);
    }
}
