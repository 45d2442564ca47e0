//! `run`

use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use quartzite::admin::Admin;
use quartzite::command::{CommandHandler, Program, launcher};
use quartzite::human::parse_length;
use quartzite::{
    Concurrency, Event, Job, JobStore, Queue, RunInfo, Scheduler, Shutdown, StoreOptions, Zone,
};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGUSR1, SIGUSR2};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::database::{Database, Origin, creation_notice};
use crate::failure::{Result, refuse};
use crate::input::options::{positive, trimmed};
use crate::input::queues::remark_if_new;
use crate::input::retention::RetentionOptions;
use crate::input::zones::zone_or_local;
use crate::output::log::Log;
use crate::output::{Format, harmless, outcome_style, to_json, words};

const NOOP: &str = "noop";
pub const HANDLERS: [&str; 2] = [CommandHandler::NAME, NOOP];

const ALARM: (&str, &str) = ("quartzite", "on-failure");
/// How long a shutdown waits, after SIGKILL, for the last runs to be stored.
const LAST_COMMIT: Duration = Duration::from_secs(25);

#[derive(clap::Args)]
#[command(after_help = "\
It runs the jobs whose handler is `command` or `noop`, and prints a line for each run. Whoever can \
write to the store can have it run any program.

Examples:
  quartzite run
  quartzite run --queues mail,default --name web1
  quartzite run --admin 127.0.0.1:8080
  quartzite run --on-failure 'mail -s \"A job failed\" ops@example.com'")]
pub struct Args {
    /// How many runs may be going at once
    #[arg(long, short, value_name = "N", default_value = "256", value_parser = positive, allow_negative_numbers = true)]
    workers: usize,
    /// Take work only from these queues; list `default` for work that names none [default: all]
    #[arg(long, alias = "queue", value_name = "NAME,...", value_delimiter = ',', value_parser = trimmed::<String>)]
    queues: Vec<String>,
    /// What the history and `status` call it, before a random suffix [default: this machine's name]
    #[arg(long, value_name = "NAME", value_parser = instance_name)]
    name: Option<String>,
    /// Serve the operations page and HTTP API at this address, such as 127.0.0.1:8080. The token is
    /// QUARTZITE_ADMIN_TOKEN, or else a new one that is shown once
    #[arg(long, value_name = "ADDR")]
    admin: Option<String>,
    /// A shell line to run when a firing has failed for good; it reads that firing, as JSON, from
    /// standard input
    #[arg(long, value_name = "CMD", value_parser = shell_line)]
    on_failure: Option<String>,
    /// At a shutdown, let runs go on for this long before they are interrupted
    #[arg(long, value_name = "LENGTH", default_value = "0s", value_parser = parse_length)]
    grace: Duration,
    /// How long an interrupted program has between SIGTERM and SIGKILL
    #[arg(long, value_name = "LENGTH", default_value = "5s", value_parser = parse_length)]
    kill_after: Duration,
    #[command(flatten)]
    retention: RetentionOptions,
    /// How late a firing may be before its misfire policy applies [default: 60s]
    #[arg(long, value_name = "LENGTH", value_parser = parse_length)]
    misfire_threshold: Option<Duration>,
}

fn instance_name(text: &str) -> Result<String, String> {
    match text.trim() {
        name if (1..=200).contains(&name.chars().count()) => Ok(name.into()),
        _ => Err("it must have from 1 to 200 characters".into()),
    }
}

/// Checks the shell line now. It first runs only when a firing has failed, which is too late to
/// learn of an unclosed quote.
fn shell_line(text: &str) -> Result<String, String> {
    match shell_words::split(text) {
        Ok(words) if words.is_empty() => Err("it is empty".into()),
        Ok(_) => Ok(text.into()),
        Err(error) => Err(error.to_string()),
    }
}

pub fn run(args: &Args, database: &Database, format: Format) -> Result {
    let (lines, notes) = (Log::new(anstream::stdout())?, Log::new(std::io::stderr())?);
    trace_to(notes.clone());
    let result = serve(args, database, format, &lines, &notes);
    lines.finish();
    report_dropped(lines.take_dropped(), &notes);
    notes.finish();
    result
}

fn serve(args: &Args, database: &Database, format: Format, lines: &Log, notes: &Log) -> Result {
    let queues: Vec<&str> =
        args.queues.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
    if queues.is_empty() && !args.queues.is_empty() {
        refuse!("--queues names no queue; leave it out to take them all");
    }
    catch_harmless_signals().map_err(|error| format!("cannot handle signals: {error}"))?;
    launcher::raise_open_files_limit();
    let listener = args.admin.as_deref().map(listen).transpose()?;
    if listener.is_some() {
        // Check the tokens with a store in memory first, so that a bad one does not leave a new,
        // empty file behind.
        Admin::from_env(JobStore::in_memory()?)?;
    }
    let (store, origin) = database.create(args.store_options())?;
    if origin == Origin::Created {
        notes.line(harmless(&creation_notice(&store)));
    }
    if let Some(listener) = listener {
        serve_admin(listener, &store, notes)?;
    }
    let (stopped, has_stopped) = std::sync::mpsc::channel();
    let reporter = Reporter {
        lines: lines.clone(),
        notes: notes.clone(),
        format,
        // Fall back to UTC if the machine's zone has no name. Each printed time shows its offset,
        // so nobody is misled.
        zone: zone_or_local(None).unwrap_or_default(),
        greeting: format!(
            "Running {} with {}.",
            store.location(),
            words::count(args.workers, "worker")
        ),
    };
    let mut builder = Scheduler::builder(store.clone())
        .workers(args.workers)
        .register(CommandHandler::NAME, CommandHandler::new().kill_after(args.kill_after))
        .handler(NOOP, |_| Ok(()))
        .shutdown(Shutdown::new().grace(args.grace).deadline(args.kill_after + LAST_COMMIT))
        .listener(move |event| match event {
            Event::Stopped => _ = stopped.send(()),
            _ => reporter.report(event),
        });
    if let Some(name) = args.name.clone().or_else(|| instance_name(&whoami::hostname().ok()?).ok())
    {
        builder = builder.instance_name(name);
    }
    if !queues.is_empty() {
        for queue in &queues {
            remark_if_new(&store, Some(queue))?
                .into_iter()
                .for_each(|remark| notes.line(harmless(&remark)));
        }
        if args.on_failure.is_some()
            && !queues.iter().any(|name| name.eq_ignore_ascii_case(Queue::DEFAULT))
        {
            notes.line(
                "The alarm is in the queue default, so it needs a scheduler that takes that."
                    .into(),
            );
        }
        builder = builder.queues(queues);
    }
    if let Some(line) = &args.on_failure {
        store.declare_job(alarm(line)?)?;
        builder = builder.failure_job(ALARM);
    }
    builder.build()?.run_until_signal()?;
    // Every run's line is queued before this event. It never comes if a run outlasts the shutdown.
    has_stopped.recv_timeout(Duration::from_secs(5)).ok();
    Ok(())
}

/// Gives these signals a handler that does nothing. Ignoring them would pass on to the programs.
fn catch_harmless_signals() -> std::io::Result<()> {
    // If this process inherited an ignored SIGCHLD, the system would reap its programs, and their
    // exit status would be lost. The others ask a daemon to reload or to reopen its log, and would
    // kill it. There is nothing to reload, since changes to the store take effect at once.
    for signal in [SIGCHLD, SIGHUP, SIGUSR1, SIGUSR2] {
        signal_hook::flag::register(signal, std::sync::Arc::default())?;
    }
    Ok(())
}

/// A port alone means this machine only.
fn listen(address: &str) -> Result<TcpListener, String> {
    let address = address.trim();
    match address.trim_start_matches(':').parse::<u16>() {
        Ok(port) => TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
        Err(_) => TcpListener::bind(address),
    }
    .map_err(|error| format!("cannot listen on {address}: {error}"))
}

fn serve_admin(listener: TcpListener, store: &JobStore, notes: &Log) -> Result {
    let failure = |error| format!("cannot serve the operations page: {error}");
    let admin = Admin::from_env(store.clone())?;
    notes.line(format!(
        "The operations page is at http://{}/",
        listener.local_addr().map_err(failure)?
    ));
    if let Some(token) = admin.generated_token() {
        notes.line(format!("Sign in with the token {token}"));
    }
    let notes = notes.clone();
    let serve = move || admin.serve(listener).map_err(|error| notes.line(failure(error)));
    std::thread::Builder::new().spawn(serve).map_err(failure)?;
    Ok(())
}

impl Args {
    fn store_options(&self) -> StoreOptions {
        let options = JobStore::options().wait_for_server(Duration::MAX);
        let options = self.retention.apply(options);
        self.misfire_threshold.into_iter().fold(options, StoreOptions::misfire_threshold)
    }
}

/// Alarms take turns, so that a burst of failures leaves the workers to the jobs; the timeout keeps
/// one that hangs from silencing the rest.
fn alarm(line: &str) -> quartzite::Result<Job> {
    Job::new(ALARM)
        .handler(CommandHandler::NAME)
        .description("The alarm of `quartzite run --on-failure`")
        .concurrency(Concurrency::PerJob)
        .timeout(Duration::from_secs(300))
        .max_retries(3)
        .retry_delay(Duration::from_secs(10))
        .data(&Program::new(["/bin/sh", "-c", line]))
}

/// Prints the library's warnings, less those about failed runs, which have a line already.
fn trace_to(notes: Log) {
    let targets = Targets::new()
        .with_default(LevelFilter::INFO)
        .with_target("quartzite::scheduler::handler", LevelFilter::OFF);
    let layer = tracing_subscriber::fmt::layer().with_ansi(false).with_target(false);
    tracing_subscriber::registry()
        .with(layer.with_writer(move || notes.clone()))
        .with(targets)
        .init();
}

fn report_dropped(count: u64, notes: &Log) {
    if count > 0 {
        notes.line(format!(
            "The log fell behind and lost up to {count} lines; the history has those runs."
        ));
    }
}

struct Reporter {
    lines: Log,
    notes: Log,
    format: Format,
    zone: Zone,
    greeting: String,
}

impl Reporter {
    fn report(&self, event: &Event) {
        match event {
            Event::Started => self.notes.line(harmless(&self.greeting)),
            Event::ShuttingDown => self.notes.line("Shutting down.".into()),
            Event::Dropped(count) => report_dropped(*count, &self.notes),
            Event::RunFinished(run) => match self.format {
                Format::Json => to_json(run).into_iter().for_each(|json| self.lines.line(json)),
                Format::Text => self.lines.line(self.describe(run)),
            },
            _ => {}
        }
    }

    fn describe(&self, run: &RunInfo) -> String {
        let end = run.finished_time.unwrap_or(run.due_time);
        let (time, style) = (self.zone.local(end).format("%FT%T%:z"), outcome_style(run.outcome));
        let took = words::took(run, end).map(|took| format!(" in {took}")).unwrap_or_default();
        let name = harmless(&words::run_name(run));
        let summary = harmless(&words::run_summary(run));
        let colon = if summary.is_empty() { "" } else { ": " };
        format!(
            "{time} run {} {name} {style}{}{style:#}{took}{colon}{summary}",
            run.run_id, run.outcome
        )
    }
}
