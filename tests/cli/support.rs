//! An empty folder in which to run the binary.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output, Stdio};
use std::time::{Duration, Instant};

use quartzite::rusqlite::Connection;
use quartzite::{JobStore, Outcome, RunInfo, RunQuery};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_quartzite");

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().canonicalize().unwrap().join(name)
    }

    pub fn files(&self) -> Vec<String> {
        let entries = std::fs::read_dir(self.0.path()).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    /// A program that runs here, unaffected by the settings of whoever runs the tests.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.0.path()).env("TZ", "UTC").stdin(Stdio::null());
        command.env_remove("QUARTZITE_DB").env_remove("CLICOLOR_FORCE");
        command
    }

    /// The binary, with arguments that are quoted as for a shell.
    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shell_words::split(line).unwrap());
        command
    }

    pub fn output(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let output = self.output(line);
        assert!(output.status.success(), "{line}: {}", text(&output.stderr));
        text(&output.stdout)
    }

    #[track_caller]
    pub fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {line}"))).unwrap()
    }

    /// Checks that a command fails with one line that contains `cause`, and prints nothing else.
    #[track_caller]
    pub fn refuses(&self, line: &str, cause: &str) {
        let output = self.output(line);
        let error = text(&output.stderr);
        assert!(matches!(output.status.code(), Some(1 | 2)), "{line}: {output:?}");
        assert!(error.contains(cause) && error.lines().count() == 1, "{line}: {error}");
        assert_eq!(text(&output.stdout), "", "{line}");
    }

    /// Adds a job that fires at once and runs a shell script.
    pub fn add_script(&self, name_and_options: &str, script: &str) {
        self.ok(&format!(
            "add {name_and_options} --at now -- sh -c {}",
            shell_words::quote(script)
        ));
    }

    pub fn store(&self) -> JobStore {
        JobStore::open(self.path("quartzite.db")).unwrap()
    }

    pub fn sql(&self, statements: &str) {
        Connection::open(self.path("quartzite.db")).unwrap().execute_batch(statements).unwrap();
    }

    /// Starts `run`, with its lines going to the file `log`.
    pub fn daemon(&self, options: &str) -> Daemon {
        let log = File::create(self.path("log")).unwrap();
        Daemon::start(self.command(&format!("run {options}")).stdout(log))
    }

    /// Waits for a file to end in a new line, and reads it.
    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        let read = || std::fs::read_to_string(self.path(name)).ok();
        wait_for(name, || read().filter(|text| text.ends_with('\n')))
    }

    /// Waits for a run of a job to have an outcome.
    #[track_caller]
    pub fn run_of(&self, job: &str, outcome: Outcome) -> RunInfo {
        let (store, query) = (self.store(), RunQuery::new().job(job).outcome(outcome));
        wait_for(&format!("{job} to be {outcome}"), || store.runs(&query).unwrap().pop())
    }
}

pub struct Daemon(pub Child);

impl Daemon {
    pub fn start(command: &mut Command) -> Self {
        Self(command.stderr(Stdio::null()).spawn().unwrap())
    }

    #[track_caller]
    pub fn end(&mut self, signal: Signal) -> ExitStatus {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
        wait_for("the daemon to exit", || self.0.try_wait().unwrap())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.to_vec()).unwrap()
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}
