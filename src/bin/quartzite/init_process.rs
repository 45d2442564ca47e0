//! What `run` does as process 1 of a container.
//!
//! Process 1 inherits every orphan, and must wait for each or it stays a zombie. Waiting for any
//! child would also take the exit statuses that the scheduler needs. So process 1 runs the
//! scheduler as its child, and itself only waits and passes signals on.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use quartzite::command::launcher::own_executable;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::Signals;

/// A shell reports death by a signal as this plus the signal's number, and so do containers.
const EXIT_SIGNALLED: i32 = 128;

pub fn is_this_process() -> bool {
    std::process::id() == 1
}

/// Runs this command line again as a child, and returns the child's exit status.
pub fn supervise() -> std::io::Result<ExitCode> {
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    let mut arguments = std::env::args_os();
    let name = arguments.next().unwrap_or_default();
    // The real path, and not the link to it, gives the child its name in `ps`.
    let executable = own_executable()?.canonicalize()?;
    let scheduler = Pid::from_child(&Command::new(executable).arg0(name).args(arguments).spawn()?);
    loop {
        for signal in signals.wait().filter(|&signal| signal != SIGCHLD) {
            Signal::from_named_raw(signal).map(|signal| kill_process(scheduler, signal));
        }
        while let Some((child, status)) = wait(WaitOptions::NOHANG)? {
            if child == scheduler {
                return Ok(exit_code(status));
            }
        }
    }
}

fn exit_code(status: WaitStatus) -> ExitCode {
    let code = status.exit_status().or(status.terminating_signal().map(|n| EXIT_SIGNALLED + n));
    code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from)
}
