//! Times every command, page and endpoint on 1,000,000 triggers and as many runs, while a trigger fires
//! every 100 ms.

use std::net::TcpListener;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use quartzite::admin::Admin;
use quartzite::{IfExists, Job, JobError, JobStore, Scheduler, Trigger};
use serde_json::json;

const GROUPS: u64 = 100;
const PER_GROUP: u64 = 10_000;
const REPEATS: usize = 9;

const READS: &[&str] = &[
    "healthz",
    "overview",
    "metrics",
    "api/status",
    "api/outcomes",
    "triggers",
    "triggers?limit=500",
    "triggers?group=g50",
    "triggers?after_group=g99&after=customer-0999000",
    "triggers?state=waiting",
    "triggers?state=paused",
    "triggers?state=blocked",
    "triggers?state=error",
    "triggers?state=complete",
    "triggers?state=overdue",
    "triggers?job=job-99",
    "triggers?job_group=none",
    "triggers?search=customer",
    "triggers?search=0999999",
    "triggers?search=nothing",
    "triggers?search=nothing&state=waiting",
    "triggers?search=nothing&group=g50",
    "api/triggers",
    "api/triggers?limit=500",
    "api/triggers?search=nothing",
    "trigger?group=g00&name=customer-0000001",
    "api/triggers/g00/customer-0000001",
    "api/triggers/g00/customer-0000001/preview?schedule=@daily",
    "jobs",
    "api/jobs",
    "api/jobs/DEFAULT/job-50",
    "runs",
    "runs?limit=500",
    "runs?job=job-00",
    "runs?job=job-00&outcome=failed",
    "runs?job=heartbeat&outcome=failed",
    "runs?trigger=g00.customer-0000001",
    "runs?outcome=succeeded",
    "runs?outcome=failed",
    "runs?outcome=lost",
    "runs?since=1h",
    "runs?until=2020-01-01",
    "runs?before=500000",
    "runs?firing=5",
    "api/runs",
    "api/runs?limit=500",
    "run?id=5",
    "api/runs/5",
];

const COMMANDS: &[&str] = &[
    "list",
    "list --job job-50",
    "list --state paused",
    "list --search 0999999",
    "show customer-0000001",
    "history",
    "history customer-0000001",
    "history --job job-00",
    "history --outcome lost",
    "pause customer-0000002",
    "status",
];

fn print(mut times: Vec<Duration>, what: &str) {
    times.sort();
    println!("{:>9.1?} {:>9.1?}  {what}", times[times.len() / 2], times[times.len() - 1]);
}

/// From the start of a process to its exit.
fn time_command(store: &JobStore, line: &str) -> Result<(), Box<dyn std::error::Error>> {
    let mut times = Vec::new();
    for _ in 0..REPEATS {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_quartzite"));
        let started = Instant::now();
        let output = command.args(["--db", &store.location()]).args(line.split(' ')).output()?;
        times.push(started.elapsed());
        if !output.status.success() {
            return Err(format!("{line}: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
    }
    print(times, &format!("quartzite {line}"));
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    let store = JobStore::options().keep_runs(2_000_000).open(folder.path().join("jobs.db"))?;
    for group in 0..GROUPS {
        let job = Job::new(format!("job-{group:02}")).handler("work");
        let triggers = (group * PER_GROUP..(group + 1) * PER_GROUP).map(|n| {
            let key = (format!("g{group:02}"), format!("customer-{n:07}"));
            Ok(Trigger::new(key, "every 24h")?.job(&job.key))
        });
        let triggers = triggers.collect::<quartzite::Result<Vec<_>>>()?;
        store.store_job(job, IfExists::Fail)?;
        store.store_triggers(triggers, IfExists::Fail)?;
    }

    let (beat, beats) = mpsc::channel();
    let scheduler = Scheduler::builder(store.clone())
        .workers(64)
        .handler("work", |run| match run.id().0 % 100 {
            0 => Err(JobError::new("one in a hundred fails")),
            _ => Ok(()),
        })
        .handler("heartbeat", move |run| {
            Ok(beat.send((run.store().now() - run.scheduled_time()).num_milliseconds())?)
        })
        .build()?;
    scheduler.start()?;
    let ended = || {
        let counts = store.outcome_counts(quartzite::chrono::DateTime::UNIX_EPOCH);
        counts.map(|counts| counts.iter().map(|count| count.runs).sum::<u64>())
    };
    while ended()? < GROUPS * PER_GROUP {
        std::thread::sleep(Duration::from_millis(200));
    }
    store.schedule(Job::new("heartbeat"), Trigger::new("heartbeat", "every 100ms")?)?;

    let listener = TcpListener::bind("127.0.0.1:0")?;
    let base = format!("http://{}", listener.local_addr()?);
    let admin = Admin::new(store.clone(), "token")?;
    std::thread::spawn(move || admin.serve(listener));
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let time = |method: &str, path: &str, body: &str, repeats| {
        let mut times = Vec::new();
        for _ in 0..repeats {
            let request =
                ureq::http::Request::builder().method(method).uri(format!("{base}/{path}"));
            let request = request.header("authorization", "Bearer token").body(body)?;
            let started = Instant::now();
            agent.run(request)?.body_mut().read_to_string()?;
            times.push(started.elapsed());
        }
        print(times, &format!("{method} {path}"));
        Ok::<_, Box<dyn std::error::Error>>(())
    };
    let report_firings = |during: &str| {
        std::thread::sleep(Duration::from_millis(300));
        let mut late: Vec<i64> = beats.try_iter().collect();
        late.sort();
        let (median, worst) = (late.get(late.len() / 2), late.last());
        println!("{during}: {} firings, late by {median:?} ms, at worst {worst:?}\n", late.len());
    };

    time("GET", "runs?job=job-00", "", 1)?;
    time("GET", "trigger?group=g00&name=customer-0000001", "", 1)?;
    std::thread::sleep(Duration::from_secs(15));
    report_firings("no requests");
    for path in READS {
        time("GET", path, "", REPEATS)?;
    }
    report_firings("reads");
    COMMANDS.iter().try_for_each(|line| time_command(&store, line))?;
    report_firings("commands");

    let one = "api/triggers/g00/customer-0000001";
    for path in ["pause", "resume", "fire", "interrupt"].map(|verb| format!("{one}/{verb}")) {
        time("POST", &path, "", 1)?;
    }
    time("PUT", &format!("{one}/schedule"), r#"{"schedule": "@daily"}"#, 1)?;
    for path in
        ["api/runs/5/rerun", "api/jobs/DEFAULT/job-50/fire", "api/jobs/DEFAULT/job-50/interrupt"]
    {
        time("POST", path, "", 1)?;
    }
    let keys = (0..500).map(|n| json!({ "group": "g00", "name": format!("customer-{n:07}") }));
    let selection = json!({ "triggers": keys.collect::<Vec<_>>() }).to_string();
    time("POST", "api/triggers/pause", &selection, 1)?;
    time("POST", "api/triggers/resume", &selection, 1)?;
    report_firings("small changes");
    for scope in ["api/trigger-groups/g50", "api/jobs/DEFAULT/job-51"] {
        time("POST", &format!("{scope}/pause"), "", 1)?;
        time("POST", &format!("{scope}/resume"), "", 1)?;
    }
    report_firings("changes of 10,000");
    time("POST", "api/pause-all", "", 1)?;
    for path in
        ["overview", "triggers?state=paused", "triggers?state=waiting", "triggers?state=overdue"]
    {
        time("GET", path, "", REPEATS)?;
    }
    time("POST", "api/resume-all", "", 1)?;
    for path in ["overview", "triggers"] {
        time("GET", path, "", REPEATS)?;
    }
    report_firings("changes of all");
    Ok(())
}
