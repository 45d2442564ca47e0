//! Runs this binary again as a child process, which takes the other part in the same test.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const LOCATION: &str = "QUARTZITE_TEST_LOCATION";
const NAME: &str = "QUARTZITE_TEST_NAME";
/// Long enough that only a hang reaches it.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// What a child is given.
pub struct Part {
    pub location: String,
    pub name: String,
    /// The lines that the parent sends.
    pub orders: Receiver<String>,
}

/// None in the parent.
pub fn part() -> Option<Part> {
    let (location, name) = (std::env::var(LOCATION).ok()?, std::env::var(NAME).ok()?);
    let (sender, orders) = channel();
    // The input closes if the parent dies, and nothing else would end this process then.
    std::thread::spawn(move || {
        std::io::stdin().lines().map_while(Result::ok).for_each(|line| _ = sender.send(line));
        std::process::exit(1)
    });
    // The test harness may have left a line open.
    println!();
    Some(Part { location, name, orders })
}

/// On a loaded machine a call can time out on the lock. It has then changed nothing.
pub fn patiently<T>(mut call: impl FnMut() -> quartzite::Result<T>) -> T {
    loop {
        match call() {
            Ok(value) => return value,
            Err(error) => assert!(matches!(error, quartzite::Error::Busy), "{error}"),
        }
    }
}

pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let began = Instant::now();
    while !has_happened() {
        assert!(began.elapsed() < PATIENCE, "this never happened: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

pub struct Child {
    process: std::process::Child,
    /// Each line, as it is printed.
    pub lines: Receiver<String>,
    output: Option<JoinHandle<Vec<String>>>,
}

impl Child {
    pub fn spawn(test: &str, location: &str, name: u64) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args([test, "--exact", "--nocapture"])
            .env(LOCATION, location)
            .env(NAME, name.to_string())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut pipe = BufReader::new(process.stdout.take().unwrap());
        let (sender, lines) = channel();
        let output = std::thread::spawn(move || {
            let (mut lines, mut line) = (Vec::new(), String::new());
            // A line that the kill has cut short acknowledges nothing.
            while pipe.read_line(&mut line).unwrap() > 0 && line.ends_with('\n') {
                sender.send(line.clone()).ok();
                lines.push(std::mem::take(&mut line));
            }
            lines
        });
        Self { process, lines, output: Some(output) }
    }

    pub fn tell(&self, order: &str) {
        writeln!(self.process.stdin.as_ref().unwrap(), "{order}").unwrap();
    }

    /// Waits for its next line that starts with one of these words.
    pub fn hear(&self, words: &[&str]) -> String {
        let began = Instant::now();
        loop {
            let line = self.lines.recv_timeout(PATIENCE.saturating_sub(began.elapsed()));
            let line = line.expect("a child has died or hangs");
            if words.iter().any(|word| line.starts_with(word)) {
                return line;
            }
        }
    }

    /// Returns all that it has printed.
    pub fn kill(mut self) -> Vec<String> {
        self.process.kill().unwrap();
        let status = self.process.wait().unwrap();
        assert_eq!(status.signal(), Some(9), "a child had ended by itself: {status}");
        self.output.take().unwrap().join().unwrap()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}
