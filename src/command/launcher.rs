//! Raises this process's limit on open files, and gives its programs the limit that it began with.
//!
//! A program that uses `select` breaks on a descriptor above 1,023, and one that closes every
//! descriptor up to its limit takes long, so programs must not inherit a high limit. Safe Rust
//! cannot run code between `fork` and `exec`, and a shell would drop variables whose names it
//! dislikes. So a program is started through this executable, which lowers the limit and then
//! becomes the program.
//!
//! This is public only so that the `quartzite` command can reach it, and is no part of the API.

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;

use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The first argument of a launch. The limit, the program and its arguments follow.
const FLAG: &str = "--launch-with-open-files";
/// Enough for over ten thousand programs at once.
const WANTED_LIMIT: u64 = 65_536;

/// Set once the limit has been raised. Like the limit, it belongs to the whole process.
static LAUNCHER: OnceLock<Launcher> = OnceLock::new();

pub(super) struct Launcher {
    executable: PathBuf,
    original_limit: u64,
}

/// The path by which this executable can be started again. On Linux it goes on working after an
/// upgrade has replaced the file.
pub fn own_executable() -> io::Result<PathBuf> {
    let link = PathBuf::from("/proc/self/exe");
    if link.exists() { Ok(link) } else { std::env::current_exe() }
}

/// Raises the soft limit on open files, if the hard limit leaves room. The executable's `main` must
/// begin with [`launch_if_asked`].
pub fn raise_open_files_limit() {
    let Rlimit { current: Some(original_limit), maximum } = getrlimit(Resource::Nofile) else {
        return;
    };
    let raised = maximum.unwrap_or(WANTED_LIMIT).min(WANTED_LIMIT);
    if raised > original_limit
        && let Ok(executable) = own_executable()
        && set_limit(raised).is_ok()
    {
        LAUNCHER.get_or_init(|| Launcher { executable, original_limit });
    }
}

/// If this process was started to launch a program, it becomes that program and never returns.
pub fn launch_if_asked() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        return;
    }
    // Standard output is a pipe to the scheduler. This copy of it closes when the program starts,
    // and otherwise carries the number of the error.
    if let Ok(report) = io::stdout().as_fd().try_clone_to_owned() {
        let Err(error) = launch(arguments);
        let number = error.raw_os_error().unwrap_or(Errno::INVAL.raw_os_error());
        write!(std::fs::File::from(report), "{number}").ok();
    }
    std::process::exit(1);
}

fn launch(mut arguments: impl Iterator<Item = OsString>) -> io::Result<std::convert::Infallible> {
    let limit = arguments.next().and_then(|limit| limit.to_str()?.parse().ok());
    let (limit, program) = limit.zip(arguments.next()).ok_or(Errno::INVAL)?;
    set_limit(limit)?;
    Err(Command::new(program).args(arguments).stdout(io::stderr()).exec())
}

fn set_limit(limit: u64) -> io::Result<()> {
    let limits = Rlimit { current: Some(limit), ..getrlimit(Resource::Nofile) };
    Ok(setrlimit(Resource::Nofile, limits)?)
}

impl Launcher {
    /// The launcher, if programs need one.
    pub(super) fn get() -> Option<&'static Self> {
        LAUNCHER.get()
    }

    /// A command that launches `program`. What is given as its standard error becomes the
    /// program's standard output too.
    pub(super) fn command(&self, program: &OsStr) -> Command {
        let mut command = Command::new(&self.executable);
        command.arg(FLAG).arg(self.original_limit.to_string()).arg(program).stdout(Stdio::piped());
        command
    }

    /// Waits until the child has become the program, or returns why it could not. A child that
    /// was started without the launcher is the program already.
    pub(super) fn confirm(child: &mut Child) -> io::Result<()> {
        let mut report = String::new();
        if let Some(mut pipe) = child.stdout.take() {
            pipe.read_to_string(&mut report).ok();
        }
        report.parse().map_or(Ok(()), |number| Err(io::Error::from_raw_os_error(number)))
    }
}
