//! Just enough WebDriver to use headless Chromium as a person would.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{send, wait_for};

pub const ENTER: &str = "\u{e007}";
/// Control and A, then the release of Control.
pub const SELECT_ALL: &str = "\u{e009}a\u{e000}";

struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub struct Browser {
    session: String,
    _driver: Driver,
    _profile: TempDir,
}

impl Browser {
    pub fn start() -> Self {
        let path = std::env::var_os("PATH").unwrap();
        let mut candidates = std::env::split_paths(&path).map(|folder| folder.join("chromium"));
        let chromium = candidates.find(|file| file.is_file()).expect("chromium is not on PATH");
        let driver = Command::new("chromedriver").arg("--port=0").stdout(Stdio::piped()).spawn();
        let mut driver = Driver(driver.expect("chromedriver is not on PATH"));
        let mut lines =
            BufReader::new(driver.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| {
            Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_owned())
        });
        std::thread::spawn(move || lines.count());

        let profile = tempfile::tempdir().unwrap();
        let profile_flag = format!("--user-data-dir={}", profile.path().display());
        let mut flags = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--window-size=1280,1200",
            &profile_flag,
        ];
        // Chromium does not start as root with its sandbox on.
        if Command::new("id").arg("-u").output().unwrap().stdout == b"0\n" {
            flags.push("--no-sandbox");
        }
        let wanted = json!({ "capabilities": { "alwaysMatch": {
            "goog:chromeOptions": { "binary": chromium, "args": flags },
            "goog:loggingPrefs": { "browser": "SEVERE" },
        } } });
        let url = format!("http://127.0.0.1:{}/session", port.expect("chromedriver did not start"));
        let created = call(&url, &wanted).unwrap();
        let session = format!("{url}/{}", created["sessionId"].as_str().unwrap());
        Self { session, _driver: driver, _profile: profile }
    }

    fn command(&self, path: &str, body: Value) -> Result<Value, Value> {
        call(&format!("{}/{path}", self.session), &body)
    }

    pub fn open(&self, url: &str) {
        self.command("url", json!({ "url": url })).unwrap();
    }

    pub fn click(&self, selector: &str) {
        self.act(selector, "click", json!({}));
    }

    pub fn type_into(&self, selector: &str, text: &str) {
        self.act(selector, "value", json!({ "text": text }));
    }

    /// Waits until the element is there and can be used.
    fn act(&self, selector: &str, action: &str, body: Value) {
        wait_for(selector, || {
            let found =
                self.command("element", json!({ "using": "css selector", "value": selector }));
            let id = found.ok()?.as_object()?.values().next()?.as_str()?.to_owned();
            self.command(&format!("element/{id}/{action}"), body.clone()).ok()
        });
    }

    /// Waits until a property of the element contains `text`.
    pub fn wait_until(&self, selector: &str, property: &str, text: &str) {
        let script = "return document.querySelector(arguments[0])?.[arguments[1]] ?? null";
        wait_for(&format!("{text:?} in the {property} of {selector}"), || {
            let request = json!({ "script": script, "args": [selector, property] });
            let value = self.command("execute/sync", request).ok()?;
            let found = value.as_str().map_or_else(|| value.to_string(), String::from);
            found.contains(text).then_some(())
        });
    }

    pub fn sees(&self, selector: &str, text: &str) {
        self.wait_until(selector, "innerText", text);
    }

    /// Script errors and breaches of the content security policy.
    pub fn errors(&self) -> Vec<Value> {
        let log = self.command("se/log", json!({ "type": "browser" })).unwrap();
        log.as_array()
            .unwrap()
            .iter()
            .filter(|entry| entry["source"] != "network")
            .cloned()
            .collect()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        send("DELETE", &self.session, &[], "");
    }
}

fn call(url: &str, body: &Value) -> Result<Value, Value> {
    let reply = send("POST", url, &[("content-type", "application/json")], &body.to_string());
    let value = serde_json::from_str::<Value>(&reply.text).unwrap()["value"].take();
    if reply.status == 200 { Ok(value) } else { Err(value) }
}
