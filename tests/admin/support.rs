//! A served store in a temporary folder, and a client for it.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use axum::Router;
use quartzite::admin::Admin;
use quartzite::rusqlite::Connection;
use quartzite::{
    Job, JobError, JobStore, Key, Outcome, RunInfo, RunQuery, Scheduler, Trigger, TriggerState,
};
use serde_json::Value;
use tempfile::TempDir;
use ureq::http::{HeaderMap, Request};

pub const TOKEN: &str = "the-full-token";
pub const READ_TOKEN: &str = "the-read-token";
pub const DEPLOY_TOKEN: &str = "the-deploy-token";
pub const MARKUP: &str = "<img src=x onerror=alert(1)>\"'&";

pub struct Site {
    pub store: JobStore,
    /// The mount point, with no slash at the end.
    pub base: String,
    pub origin: String,
    folder: TempDir,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    pub fn json(&self) -> Value {
        assert_eq!(self.header("content-type"), "application/json", "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.status, 200, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn assert_refused(&self, status: u16, cause: &str) {
        assert_eq!(self.status, status, "{}", self.text);
        assert!(self.json()["error"].as_str().unwrap().contains(cause), "{}", self.text);
    }

    /// The `name=value` part of the cookie that it sets.
    pub fn cookie(&self) -> String {
        self.header("set-cookie").split(';').next().unwrap().to_owned()
    }

    /// The values of every HTML attribute of this name.
    pub fn attributes(&self, name: &str) -> Vec<String> {
        let value = |rest: &str| rest.split('"').next().unwrap().replace("&amp;", "&");
        self.text.split(&format!(" {name}=\"")).skip(1).map(value).collect()
    }
}

impl Site {
    /// Mounted at `/ops`.
    pub fn new() -> Self {
        Self::mounted("/ops", |admin| Router::new().nest_service("/ops", admin))
    }

    pub fn mounted(path: &str, mount: impl FnOnce(Router) -> Router) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let options = JobStore::options().busy_timeout(Duration::from_secs(2));
        let store = options.open(folder.path().join("jobs.db")).unwrap();
        let admin = Admin::new(store.clone(), TOKEN).unwrap().read_token(READ_TOKEN).unwrap();
        let admin = admin.named_token("deploy", DEPLOY_TOKEN).unwrap();
        let app = mount(admin.router());
        let (listener, origin) = listen();
        listener.set_nonblocking(true).unwrap();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(async {
                axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).await
            })
        });
        Self { store, base: format!("{origin}{path}"), origin, folder }
    }

    pub fn send(&self, method: &str, path: &str, headers: &[(&str, &str)], body: &str) -> Reply {
        send(method, &format!("{}{path}", self.base), headers, body)
    }

    pub fn send_as(&self, token: &str, method: &str, path: &str, body: &str) -> Reply {
        self.send(method, path, &[("authorization", &format!("Bearer {token}"))], body)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send_as(TOKEN, "GET", path, "")
    }

    pub fn post(&self, path: &str) -> Reply {
        self.send_as(TOKEN, "POST", path, "")
    }

    pub fn sign_in(&self, token: &str) -> Reply {
        self.send("POST", "/sign-in", &[], &format!("token={token}"))
    }

    /// Another program's connection to the same file.
    pub fn connect(&self) -> Connection {
        Connection::open(self.folder.path().join("jobs.db")).unwrap()
    }

    /// Stores a trigger that does not come due during a test, and a job of the same key.
    pub fn add(&self, key: impl Into<Key>, handler: &str) {
        let key = key.into();
        let trigger = Trigger::new(&key, "0 0 0 1 1 ? 2199").unwrap();
        self.store.schedule(Job::new(key).handler(handler), trigger).unwrap();
    }

    pub fn state(&self, key: impl Into<Key>) -> TriggerState {
        self.store.trigger(key).unwrap().unwrap().state
    }

    /// Starts a scheduler with the handlers `pass`, `fail` and `wait`.
    pub fn start(&self) -> Scheduler {
        let scheduler = Scheduler::builder(self.store.clone())
            .handler("pass", |_| Ok(()))
            .handler("fail", |run| {
                run.set_output(format!("output {MARKUP}"));
                Err(JobError::new(format!("error {MARKUP}")))
            })
            .handler("wait", |run| Ok(run.sleep(Duration::from_secs(3600))?))
            .build()
            .unwrap();
        scheduler.start().unwrap();
        scheduler
    }

    /// Fires a trigger, and waits until its run has this outcome.
    pub fn run(&self, key: impl Into<Key>, outcome: Outcome) -> RunInfo {
        let firing = self.store.fire_trigger(key).unwrap();
        self.wait_for_run(RunQuery::new().firing(firing).outcome(outcome))
    }

    pub fn wait_for_run(&self, query: RunQuery) -> RunInfo {
        wait_for(&format!("{query:?}"), || self.store.runs(&query).unwrap().pop())
    }

    /// Everything that a request could change, for comparing before and after.
    pub fn snapshot(&self) -> String {
        let store = &self.store;
        let rows = (store.triggers(&Default::default()), store.jobs(&Default::default()));
        format!("{:?}", (rows, store.runs(&Default::default()), store.pauses()))
    }
}

pub fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    (listener, origin)
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .timeout_global(Some(Duration::from_secs(120)));
    let agent = config.build().new_agent();
    let request = (headers.iter())
        .fold(Request::builder().method(method).uri(url), |request, &(name, value)| {
            request.header(name, value)
        });
    let response = match method {
        "POST" | "PUT" => agent.run(request.body(body).unwrap()),
        _ => agent.run(request.body(()).unwrap()),
    };
    let (head, mut body) = response.unwrap().into_parts();
    Reply {
        status: head.status.as_u16(),
        headers: head.headers,
        text: body.read_to_string().unwrap(),
    }
}

pub fn escaped(text: &str) -> String {
    percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC).to_string()
}

#[track_caller]
pub fn wait_for<T>(what: &str, mut found: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = found() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
