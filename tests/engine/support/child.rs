use std::io::{BufRead, BufReader};
use std::process::{ChildStdout, Command, ExitStatus, Stdio};

use super::Db;

pub(super) const LOCATION: &str = "QUARTZITE_TEST_LOCATION";
const ROLE: &str = "QUARTZITE_TEST_ROLE";

/// Another process that runs the same test on the same database. The test begins by asking
/// [`Child::role`] whether it is that process.
pub struct Child {
    process: std::process::Child,
    output: BufReader<ChildStdout>,
}

impl Child {
    pub fn role() -> Option<String> {
        std::env::var(ROLE).ok()
    }

    pub fn spawn(db: &Db, role: &str) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args([db.test, "--exact", "--nocapture", "--include-ignored"])
            .envs([(LOCATION, db.location.as_str()), (ROLE, role)])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { output: BufReader::new(process.stdout.take().unwrap()), process }
    }

    /// Reads the child's output up to a line with these words.
    #[track_caller]
    pub fn expect(&mut self, words: &str) {
        let found = (&mut self.output).lines().any(|line| line.unwrap().contains(words));
        assert!(found, "the child ended without printing {words:?}");
    }

    #[cfg(unix)]
    pub fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    pub fn has_ended(&mut self) -> bool {
        self.process.try_wait().unwrap().is_some()
    }

    pub fn wait(mut self) -> ExitStatus {
        std::io::copy(&mut self.output, &mut std::io::sink()).unwrap();
        self.process.wait().unwrap()
    }

    /// `kill -9`.
    pub fn kill(self) {}
}

impl Drop for Child {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
