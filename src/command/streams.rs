//! Feeds a program's standard input and collects its output, on one thread.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;

use super::tail::Tail;

/// How soon the thread notices that its pipes have been taken away.
const LONGEST_POLL: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };
/// The most that every Unix takes without blocking, once it has called a pipe writable.
const WRITE_BYTES: usize = 512;

/// Discards its input until the last writer has closed it. The shell exits at once, so the reader
/// is not this process's child, and outlives it.
const DISCARD: &str = "PATH=$PATH:/usr/bin:/bin; exec 3<&0; cat <&3 3<&- &";

/// This process's ends of a program's pipes.
pub(super) struct Streams {
    output: PipeReader,
    tail: Tail,
    /// Whether this process is still the reader of `output`. It is locked during each read.
    is_reader: Mutex<bool>,
}

/// The text that a program has yet to read.
pub(super) struct Input {
    pub pipe: PipeWriter,
    pub unsent: io::Cursor<Vec<u8>>,
}

impl Streams {
    pub(super) fn new(output: PipeReader) -> Arc<Self> {
        Arc::new(Self { output, tail: Tail::default(), is_reader: Mutex::new(true) })
    }

    /// Moves bytes until the output ends or is handed over, and the input is sent or not wanted.
    /// `on_output_end` is called when the last writer has closed the output.
    pub(super) fn pump(&self, mut input: Option<Input>, on_output_end: impl FnOnce()) {
        let mut on_output_end = Some(on_output_end);
        let mut buffer = vec![0; 64 << 10];
        while on_output_end.is_some() || input.is_some() {
            let output = on_output_end.is_some().then_some(&self.output);
            let (can_read, can_write) = wait(output, input.as_ref().map(|input| &input.pipe));
            let is_reader = self.is_reader.lock();
            if !*is_reader {
                return;
            }
            if can_read {
                match (&self.output).read(&mut buffer) {
                    Ok(count @ 1..) => _ = self.tail.clone().write_all(&buffer[..count]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Ok(0) | Err(_) => on_output_end.take().into_iter().for_each(|tell| tell()),
                }
            }
            // A program is free not to read its input, so a failed write just ends it.
            input.take_if(|input| can_write && !matches!(input.send_some(), Ok(1..)));
            parking_lot::MutexGuard::unlock_fair(is_reader);
        }
    }

    pub(super) fn text(&self) -> String {
        self.tail.text()
    }

    /// Ends the pump, when nothing holds the output any more.
    pub(super) fn close(&self) {
        *self.is_reader.lock() = false;
    }

    /// Leaves the output to a reader of its own, when a process in the background still holds it.
    /// Reading on would cost a thread and a descriptor, and closing the pipe, now or at this
    /// process's exit, would kill that process with SIGPIPE. If this fails, the pump goes on.
    pub(super) fn hand_over(&self) -> io::Result<()> {
        let mut is_reader = self.is_reader.lock();
        let status = Command::new("/bin/sh")
            .args(["-c", DISCARD])
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir("/")
            .process_group(0)
            .stdin(self.output.try_clone()?)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .status()?;
        if !status.success() {
            return Err(io::Error::other(format!("/bin/sh ended with {status}")));
        }
        *is_reader = false;
        Ok(())
    }
}

impl Input {
    /// Returns how many bytes were sent, which is 0 when none are left.
    fn send_some(&mut self) -> io::Result<usize> {
        let mut piece = [0; WRITE_BYTES];
        let count = self.unsent.read(&mut piece)?;
        self.pipe.write_all(&piece[..count]).map(|()| count)
    }
}

/// Waits a while for either pipe, and says which can be used without blocking.
fn wait(output: Option<&PipeReader>, input: Option<&PipeWriter>) -> (bool, bool) {
    let mut pipes: Vec<PollFd<'_>> = (output.map(|pipe| PollFd::new(pipe, PollFlags::IN)))
        .into_iter()
        .chain(input.map(|pipe| PollFd::new(pipe, PollFlags::OUT)))
        .collect();
    retry_on_intr(|| poll(&mut pipes, Some(&LONGEST_POLL))).ok();
    let is_ready = |pipe: Option<&PollFd<'_>>| pipe.is_some_and(|pipe| !pipe.revents().is_empty());
    (output.is_some() && is_ready(pipes.first()), input.is_some() && is_ready(pipes.last()))
}
