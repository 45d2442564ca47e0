//! Daemons on a PostgreSQL server whose clock steps.

mod corrections;

use std::path::{Path, PathBuf};
use std::process::Stdio;

use quartzite::postgres::{Client, NoTls};

use crate::server::{Server, program};
use crate::support::{Daemon, Folder, wait_for};

/// Debian's copy, unless `QUARTZITE_LIBFAKETIME` names another.
fn libfaketime() -> PathBuf {
    std::env::var_os("QUARTZITE_LIBFAKETIME").map(PathBuf::from).unwrap_or_else(|| {
        let folders = Path::new("/usr/lib").read_dir().unwrap();
        (folders.map(|folder| folder.unwrap().path().join("faketime/libfaketime.so.1")))
            .find(|path| path.exists())
            .expect("libfaketime is not installed")
    })
}

/// A server whose clock is off by the seconds in its file `offset`.
fn server_with_own_clock() -> Server {
    let server = Server::new();
    std::fs::write(server.folder.join("offset"), "+0").unwrap();
    let restart = format!(
        "LD_PRELOAD={} FAKETIME_TIMESTAMP_FILE={}/offset FAKETIME_NO_CACHE=1 \
             FAKETIME_DONT_FAKE_MONOTONIC=1 {} -D data -l log -w restart",
        libfaketime().display(),
        server.folder.display(),
        program("pg_ctl").display(),
    );
    server.run("env", &restart);
    server
}

/// Two daemons, of which the first is running a job that never ends by itself.
struct Cluster {
    daemons: Vec<Daemon>,
    client: Client,
    url: String,
    folder: Folder,
    server: Server,
}

impl Cluster {
    fn new() -> Self {
        let (server, folder) = (server_with_own_clock(), Folder::new());
        let url = server.new_database();
        folder.ok(&format!("--db {url} add j --at now -- sleep 600"));
        let client = Client::connect(&url, NoTls).unwrap();
        let mut cluster = Self { daemons: Vec::new(), client, url, folder, server };
        for sign in ["quartzite_runs WHERE outcome = 'RUNNING'", "quartzite_instances OFFSET 1"] {
            let mut run = cluster.folder.command(&format!("--db {} run", cluster.url));
            cluster.daemons.push(Daemon::start(run.stdout(Stdio::null())));
            cluster.wait_until(&format!("EXISTS (SELECT FROM {sign})"));
        }
        cluster
    }

    fn holds(&mut self, condition: &str) -> bool {
        self.client.query_one(&format!("SELECT {condition}"), &[]).unwrap().get(0)
    }

    #[track_caller]
    fn wait_until(&mut self, condition: &str) {
        wait_for(condition, || self.holds(condition).then_some(()));
    }

    /// Puts the server's clock this many seconds ahead of the host's.
    fn set_offset(&mut self, seconds: i64) {
        let path = |name| self.server.folder.join(name);
        std::fs::write(path("offset.new"), format!("{seconds:+}")).unwrap();
        std::fs::rename(path("offset.new"), path("offset")).unwrap();
        let expected = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64() + seconds as f64;
        assert!(self.holds(&format!("abs(extract(epoch FROM now()) - {expected}) < 5")));
    }

    fn wait_for_renewals(&mut self) {
        let sql = "SELECT string_agg(renewed_time::TEXT, ',') FROM quartzite_instances";
        let seen: String = self.client.query_one(sql, &[]).unwrap().get(0);
        self.wait_until(&format!(
            "NOT EXISTS (SELECT FROM quartzite_instances WHERE renewed_time IN ({seen}))"
        ));
    }

    fn instances_in_status(&self) -> usize {
        let output = self.folder.output(&format!("--db {} --json status", self.url));
        let status: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        status["instances"].as_array().unwrap().len()
    }
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl, and libfaketime"]
fn steps_of_the_servers_clock_take_no_healthy_instance_for_dead() {
    let mut cluster = Cluster::new();
    for offset in [20, 60, 3600, -3600, 0] {
        cluster.set_offset(offset);
        cluster.wait_for_renewals();
        assert!(
            cluster.holds("(SELECT array_agg(outcome::TEXT) = '{RUNNING}' FROM quartzite_runs)")
        );
        assert_eq!(cluster.instances_in_status(), 2, "at {offset}");
    }
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl, and libfaketime"]
fn a_backward_step_of_the_servers_clock_keeps_no_dead_instance_alive() {
    let mut cluster = Cluster::new();
    drop(cluster.daemons.remove(0));
    cluster.set_offset(-3600);
    wait_for("status to show only the survivor", || {
        (cluster.instances_in_status() == 1).then_some(())
    });
    cluster.wait_until("EXISTS (SELECT FROM quartzite_runs WHERE outcome = 'LOST')");
    assert!(cluster.holds("(SELECT count(*) = 1 FROM quartzite_instances)"));
}
