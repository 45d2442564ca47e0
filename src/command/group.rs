//! A process group that does not outlive this process.
//!
//! Its leader is a watchdog, which waits on a pipe that only this process holds open. The watchdog
//! starts first, so there is no moment at which the program runs unwatched.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process_group};

use super::claim::Claim;
use super::launcher::Launcher;

/// The watchdog's script. It is given the run's lock file, if there is one, as standard error, and
/// holds it open as descriptor 3. It prints a line to say that it now ignores signals, reads the
/// program's process id, and waits. When its input closes it kills its own group, and also the
/// group with the program's id, because some programs, such as `timeout`, move to a group of their
/// own.
const WATCHDOG: &str = "trap '' HUP INT QUIT TERM USR1 USR2 ALRM PIPE TSTP TTIN TTOU
exec 3>&2 2>/dev/null
echo
read -r program && read -r _
[ -z \"$program\" ] || kill -s KILL -- \"-$program\"
kill -s KILL 0";

/// The process group of one run. Dropping this ends the watchdog, and leaves the group's other
/// processes running.
pub(super) struct Group {
    watchdog: Child,
    program: Option<Pid>,
}

impl Group {
    pub(super) fn new(claim: Option<&Claim>) -> io::Result<Self> {
        let claim = claim.map(|claim| claim.file.try_clone()).transpose()?;
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG, "quartzite-watchdog"])
            .env_clear()
            .current_dir("/")
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(claim.map_or_else(Stdio::null, Stdio::from))
            .spawn()?;
        let mut group = Self { watchdog, program: None };
        // Wait until the watchdog says that it ignores signals. Before that, a signal to the group
        // would end it.
        if let Some(mut answer) = group.watchdog.stdout.take() {
            answer.read_exact(&mut [0])?;
        }
        Ok(group)
    }

    pub(super) fn spawn(&mut self, mut command: Command) -> io::Result<Child> {
        let mut child = command.process_group(self.watchdog.id().cast_signed()).spawn()?;
        if let Err(error) = Launcher::confirm(&mut child) {
            child.wait()?;
            return Err(error);
        }
        self.program = Some(Pid::from_child(&child));
        if let Some(pipe) = &mut self.watchdog.stdin {
            // This fails only if the program has killed its own group already.
            pipe.write_all(format!("{}\n", child.id()).as_bytes()).ok();
        }
        Ok(child)
    }

    /// The program must not have been reaped yet, or its id could be another process's by now.
    pub(super) fn signal(&self, signal: Signal) {
        for leader in self.program.into_iter().chain([Pid::from_child(&self.watchdog)]) {
            kill_process_group(leader, signal).ok();
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        self.watchdog.kill().ok();
        self.watchdog.wait().ok();
    }
}
