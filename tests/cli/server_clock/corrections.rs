//! A clock that was a year ahead is corrected: the daemon's on SQLite, and the server's on PostgreSQL.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use quartzite::chrono::{DateTime, Utc};
use rustix::process::Signal;
use serde_json::Value;

use super::{libfaketime, server_with_own_clock};
use crate::server::Server;
use crate::support::{Daemon, Folder, text, wait_for};

const YEAR: i64 = 365 * 86_400;

/// A store whose clock is off by the seconds in a file.
struct Site {
    folder: Folder,
    location: String,
    offset: PathBuf,
    server: Option<Server>,
}

impl Site {
    fn sqlite() -> Self {
        let folder = Folder::new();
        let site =
            Self { offset: folder.path("offset"), folder, location: "q.db".into(), server: None };
        site.set_offset(0);
        site
    }

    fn postgres() -> Self {
        let server = server_with_own_clock();
        let (location, offset) = (server.new_database(), server.folder.join("offset"));
        Self { folder: Folder::new(), location, offset, server: Some(server) }
    }

    fn set_offset(&self, seconds: i64) {
        let new = self.offset.with_extension("new");
        std::fs::write(&new, format!("{seconds:+}")).unwrap();
        std::fs::rename(new, &self.offset).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.folder.command(&format!("--db {} {line}", self.location));
        if self.server.is_none() {
            command.env("LD_PRELOAD", libfaketime()).env("FAKETIME_TIMESTAMP_FILE", &self.offset);
            command.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
            command.env("FAKETIME_FORCE_MONOTONIC_FIX", "0");
        }
        command
    }

    #[track_caller]
    fn ok(&self, line: &str) -> Vec<u8> {
        let output = self.command(line).output().unwrap();
        assert!(output.status.success(), "{line}: {}", text(&output.stderr));
        output.stdout
    }

    fn daemon(&self) -> Daemon {
        let log = File::create(self.folder.path("log")).unwrap();
        Daemon(self.command("run").stdout(Stdio::null()).stderr(log).spawn().unwrap())
    }

    /// The times in one field of a listing, in seconds from the true present.
    fn times(&self, listing: &str, field: &str) -> Vec<i64> {
        let items: Vec<Value> =
            serde_json::from_slice(&self.ok(&format!("--json {listing}"))).unwrap();
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
        let times = items.iter().filter_map(|item| item[field].as_str());
        times.map(|time| time.parse::<DateTime<Utc>>().unwrap().timestamp() - now).collect()
    }

    #[track_caller]
    fn wait_until(&self, what: &str, holds: impl Fn() -> bool) {
        wait_for(what, || holds().then_some(()));
    }
}

fn a_correction_is_followed(site: &Site) {
    site.ok("add second -s '* * * * * ?' --handler noop");
    site.ok("add daily -s '0 9 * * *' --handler noop");
    site.ok("add interval -s 'every 7m' --handler noop");
    let next_times = || site.times("list", "next_fire_time");
    let mut daemon = site.daemon();
    for (round, restarts) in [false, true].into_iter().enumerate() {
        site.set_offset(YEAR);
        site.wait_until("all to fire a year on", || {
            next_times().iter().all(|&next| next > YEAR / 2)
        });
        site.ok(&format!("add new{round} -s '0 10 * * *' --handler noop"));
        site.ok(&format!("add fails{round} --at now --retries 1 --retry-delay 1h -- false"));
        let due_times = || site.times(&format!("history --job fails{round}"), "due_time");
        site.wait_until("a retry", || due_times().len() == 2);

        if restarts {
            daemon.end(Signal::TERM);
        }
        site.set_offset(0);
        if restarts {
            daemon = site.daemon();
        }
        site.wait_until("all to be planned again", || {
            next_times().iter().all(|&next| next <= 86_400)
        });
        site.wait_until("the retry to be queued again", || (3000..4600).contains(&due_times()[0]));
        site.wait_until("firing to go on", || {
            site.times("history --job second --limit 1", "scheduled_time")[0] < 60
        });
        assert!(site.folder.read("log").contains("the clock has been set back"));
    }
}

#[test]
#[ignore = "needs libfaketime"]
fn a_daemon_plans_again_when_its_clock_is_corrected_while_it_runs_or_is_stopped() {
    a_correction_is_followed(&Site::sqlite());
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl, and libfaketime"]
fn a_daemon_plans_again_when_its_servers_clock_is_corrected_while_it_runs_or_is_stopped() {
    a_correction_is_followed(&Site::postgres());
}

#[test]
#[ignore = "needs libfaketime"]
fn a_daemon_whose_clock_steps_back_by_seconds_fires_nothing_twice() {
    let site = Site::sqlite();
    site.ok("add second -s '* * * * * ?' --handler noop");
    let _daemon = site.daemon();
    let runs = || site.times("history --outcome succeeded", "scheduled_time");
    site.wait_until("two runs", || runs().len() >= 2);
    site.set_offset(-2);
    let before = runs().len();
    site.wait_until("two more", || runs().len() >= before + 2);
    assert!(runs().is_sorted_by(|newer, older| newer > older));
}
