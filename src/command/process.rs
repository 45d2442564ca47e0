//! Starts a program and sees it to its end.

use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use super::environment::Environment;
use super::group::Group;
use super::launcher::Launcher;
use super::start_error::start_error;
use super::streams::{Input, Streams};
use crate::{JobResult, Run};

/// How long output is awaited after the program has exited. A process that it has left in the
/// background can hold the pipe open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

/// Waits for an exit without reaping the program, so that its id cannot pass to another process
/// while it may still be signalled.
const EXIT: WaitIdOptions = WaitIdOptions::EXITED.union(WaitIdOptions::NOWAIT);

/// What to start.
pub(super) struct Invocation {
    pub program: String,
    pub arguments: Vec<String>,
    pub environment: Environment,
    /// A line for its standard input.
    pub input: Option<String>,
}

#[derive(Clone, Copy, Default)]
struct Seen {
    exited: bool,
    output_ended: bool,
    interrupted: bool,
}

/// What the threads around a program have seen of it.
#[derive(Clone, Default)]
struct Progress(Arc<(Mutex<Seen>, Condvar)>);

impl Progress {
    fn note(&self, change: impl FnOnce(&mut Seen)) {
        change(&mut self.0.0.lock());
        self.0.1.notify_all();
    }

    fn wait(&self, longest: Duration, until: impl Fn(&Seen) -> bool) -> Seen {
        let mut seen = self.0.0.lock();
        self.0.1.wait_while_for(&mut seen, |seen| !until(seen), longest);
        *seen
    }
}

pub(super) fn supervise(
    run: &Run,
    invocation: &Invocation,
    mut group: Group,
    kill_after: Duration,
) -> JobResult {
    let progress = Progress::default();
    let (mut child, streams) = start(invocation, &mut group, &progress)
        .map_err(|error| start_error(format_args!("cannot run {}", invocation.name()), &error))?;
    let told = progress.clone();
    run.on_interrupt(move |_| told.note(|seen| seen.interrupted = true));

    progress.wait(Duration::MAX, |seen| seen.exited || seen.interrupted);
    let must_stop = is_running(&child);
    if must_stop {
        group.signal(Signal::TERM);
        // A shell dies at once, while its children, which hold the pipe, may still be cleaning up.
        progress.wait(kill_after, |seen| seen.exited && seen.output_ended);
        group.signal(Signal::KILL);
    }
    progress.wait(Duration::MAX, |seen| seen.exited);
    if progress.wait(LAST_OUTPUT, |seen| seen.output_ended).output_ended {
        streams.close();
    } else if let Err(error) = streams.hand_over() {
        tracing::warn!(%error, "cannot start a reader for the output of a background process");
    }
    drop(group);
    let text = streams.text();
    if !text.is_empty() {
        run.set_output(text);
    }
    match child.wait()? {
        // A program that tidies up and exits 0 has not thereby finished its work.
        status if must_stop && status.success() => Err("exit status 0, after SIGTERM".into()),
        status => verdict(status),
    }
}

/// Starts the program last, after its pipes and threads. So if this fails, it has not begun.
fn start(
    invocation: &Invocation,
    group: &mut Group,
    progress: &Progress,
) -> io::Result<(Child, Arc<Streams>)> {
    // One pipe for both streams keeps their lines in order.
    let (output, sink) = io::pipe()?;
    let (stdin, input) = match &invocation.input {
        Some(line) => {
            let (stdin, pipe) = io::pipe()?;
            let unsent = io::Cursor::new(format!("{line}\n").into_bytes());
            (Some(stdin), Some(Input { pipe, unsent }))
        }
        None => (None, None),
    };
    let streams = Streams::new(output);
    let (pumped, reading) = (streams.clone(), progress.clone());
    background(move || pumped.pump(input, || reading.note(|seen| seen.output_ended = true)))?;
    let ((tell_pid, pid), waiting) = (channel(), progress.clone());
    background(move || await_exit(&pid, &waiting))?;

    let mut spawn = |program: &str, first_arguments: &[&str]| {
        let mut command = command(program, stdin.as_ref(), &sink)?;
        invocation.environment.apply(command.args(first_arguments).args(&invocation.arguments));
        group.spawn(command)
    };
    let child = match spawn(&invocation.program, &[]) {
        // The file is executable but has no `#!` line. A shell runs it as a script, as cron's does.
        Err(error) if Errno::from_io_error(&error) == Some(Errno::NOEXEC) => {
            spawn("/bin/sh", &["-c", r#"exec "$0" "$@""#, &invocation.program])
        }
        result => result,
    }?;
    tell_pid.send(Pid::from_child(&child)).ok();
    Ok((child, streams))
}

fn command(program: &str, stdin: Option<&PipeReader>, sink: &PipeWriter) -> io::Result<Command> {
    let mut command = match Launcher::get() {
        Some(launcher) => launcher.command(program.as_ref()),
        None => {
            let mut command = Command::new(program);
            command.stdout(sink.try_clone()?);
            command
        }
    };
    let stdin = stdin.map(PipeReader::try_clone).transpose()?;
    command.stdin(stdin.map_or_else(Stdio::null, Stdio::from)).stderr(sink.try_clone()?);
    Ok(command)
}

fn await_exit(pid: &Receiver<Pid>, progress: &Progress) {
    if let Ok(pid) = pid.recv() {
        retry_on_intr(|| waitid(WaitId::Pid(pid), EXIT)).ok();
        progress.note(|seen| seen.exited = true);
    }
}

fn is_running(child: &Child) -> bool {
    matches!(waitid(WaitId::Pid(Pid::from_child(child)), EXIT | WaitIdOptions::NOHANG), Ok(None))
}

impl Invocation {
    /// The program's name for an error. A whole shell line given in its place may hold a secret,
    /// and errors are shown to people who are not shown job data, so it is cut at a space.
    fn name(&self) -> String {
        match self.program.split_once(char::is_whitespace) {
            Some((first_word, _)) => format!("{first_word} ... (a name with spaces in it)"),
            None => self.program.clone(),
        }
    }
}

fn background(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new().name("quartzite-child".into()).spawn(work).map(drop)
}

fn verdict(status: ExitStatus) -> JobResult {
    match (status.code(), status.signal()) {
        (Some(0), _) => Ok(()),
        (Some(code), _) => Err(format!("exit status {code}").into()),
        (None, Some(signal)) => Err(match signal_hook::low_level::signal_name(signal) {
            Some(name) => format!("killed by signal {signal} ({name})").into(),
            None => format!("killed by signal {signal}").into(),
        }),
        (None, None) => Err(status.to_string().into()),
    }
}
