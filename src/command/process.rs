//! Starts a program and sees it to its end.

use std::io::{self, PipeReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use super::group::Group;
use super::tail::Tail;
use crate::{JobResult, Run};

/// How long output is awaited after the program has exited. A process that it has left in the
/// background can hold the pipe open for ever.
const LAST_OUTPUT: Duration = Duration::from_millis(500);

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
    mut command: Command,
    mut group: Group,
    input: Option<String>,
    kill_after: Duration,
) -> JobResult {
    let name = command.get_program().display().to_string();
    // One pipe for both streams keeps their lines in order.
    let (output, sink) = io::pipe()?;
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
    command.stdout(sink.try_clone()?).stderr(sink);
    let mut child = group.spawn(command).map_err(|error| format!("cannot run {name}: {error}"))?;

    let (progress, tail) = (Progress::default(), Tail::default());
    if let Err(error) = watch(&mut child, input, output, &tail, &progress) {
        group.signal(Signal::KILL);
        child.wait()?;
        return Err(format!("cannot start a thread to watch {name}: {error}").into());
    }
    let told = progress.clone();
    run.on_interrupt(move |_| told.note(|seen| seen.interrupted = true));

    if progress.wait(Duration::MAX, |seen| seen.exited || seen.interrupted).interrupted {
        group.signal(Signal::TERM);
        // A shell dies at once, while its children, which hold the pipe, may still be cleaning up.
        progress.wait(kill_after, |seen| seen.exited && seen.output_ended);
        group.signal(Signal::KILL);
        progress.wait(Duration::MAX, |seen| seen.exited);
    }
    progress.wait(LAST_OUTPUT, |seen| seen.output_ended);
    drop(group);
    let text = tail.text();
    if !text.is_empty() {
        run.set_output(text);
    }
    verdict(child.wait()?)
}

/// Starts the threads that feed the program, read its output and await its exit. None is joined,
/// since a process in the background can hold either pipe.
fn watch(
    child: &mut Child,
    input: Option<String>,
    mut output: PipeReader,
    tail: &Tail,
    progress: &Progress,
) -> io::Result<()> {
    if let Some((line, mut stdin)) = input.zip(child.stdin.take()) {
        // A program is free not to read its input.
        background(move || _ = stdin.write_all((line + "\n").as_bytes()))?;
    }
    let (mut tail, reading) = (tail.clone(), progress.clone());
    background(move || {
        io::copy(&mut output, &mut tail).ok();
        reading.note(|seen| seen.output_ended = true);
    })?;
    let (pid, waiting) = (Pid::from_child(child), progress.clone());
    background(move || {
        // The exited program is not reaped here, so its id cannot pass to another process while it
        // may still be signalled.
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
        retry_on_intr(|| waitid(WaitId::Pid(pid), options)).ok();
        waiting.note(|seen| seen.exited = true);
    })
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
