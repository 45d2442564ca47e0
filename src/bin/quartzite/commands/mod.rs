//! One file for each command, or pair of commands, and `firings` for what two of them share.

mod add;
mod backup;
mod calendar;
mod changes;
mod completions;
mod copy;
mod edit;
mod enqueue;
mod fire;
mod firings;
mod history;
mod init;
mod list;
mod next;
mod pause;
mod prune;
mod queue;
mod remove;
mod run;
mod show;
mod status;

use crate::database::Database;
use crate::failure::Result;
use crate::output::{Format, Out};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create the store, or migrate its tables
    Init,
    /// Run the scheduler until SIGINT or SIGTERM
    Run(run::Args),
    /// Add a job that runs a program, and its trigger
    Add(add::Args),
    /// Print a schedule's fire times; needs no store
    Next(next::Args),
    /// List triggers, or jobs
    #[command(alias = "ls")]
    List(list::Args),
    /// Show a trigger, a job or a run in full
    Show(show::Args),
    /// List runs, newest first
    #[command(alias = "runs")]
    History(history::Args),
    /// Check the store; fails if work that is due is not being done
    Status,
    /// Stop triggers from firing; a run that is going finishes
    Pause(pause::PauseArgs),
    /// Lift a pause, and say what is still paused
    #[command(alias = "unpause")]
    Resume(pause::ResumeArgs),
    /// List who paused, resumed, edited, removed, fired or interrupted what, newest first
    Changes(changes::Args),
    /// Change a trigger and its job, together or not at all
    Edit(edit::Args),
    /// Fire a trigger or a job now, even if it is paused
    Fire(fire::FireArgs),
    /// Add one firing of a job to its queue, for now or later
    Enqueue(enqueue::EnqueueArgs),
    /// Cancel a firing that is waiting; fails if that is too late
    Cancel(enqueue::CancelArgs),
    /// Tell runs that are going to stop
    Interrupt(fire::InterruptArgs),
    /// Remove a trigger, with the job that `add` made for it
    #[command(aliases = ["rm", "delete"])]
    Remove(remove::Args),
    /// List, set and remove calendars: times at which triggers do not fire
    #[command(alias = "calendars")]
    Calendar(calendar::Args),
    /// List queues, and set or remove their limits
    #[command(alias = "queues")]
    Queue(queue::Args),
    /// Write a snapshot of a SQLite store, which may be running
    Backup(backup::Args),
    /// Delete expired history now, and give its space back
    Prune(prune::Args),
    /// Copy a stopped store, whole, into an empty one
    Copy(copy::Args),
    /// Print a completion script for a shell
    #[command(alias = "completion")]
    Completions(completions::Args),
}

impl Command {
    /// Runs the command. `definition` describes the whole command line, which `completions` needs.
    pub fn execute(
        self,
        database: &Database,
        format: Format,
        definition: fn() -> clap::Command,
    ) -> Result {
        let out = &mut Out::new(format);
        let result = match self {
            // `run` prints through threads of its own. It returns early, because the flush below
            // could block for ever on a stream that nobody reads.
            Self::Run(args) => return run::run(&args, database, format),
            Self::Init => init::init(database, out),
            Self::Add(args) => add::add(&args, database, out),
            Self::Next(args) => next::next(&args, out),
            Self::List(args) => list::list(&args, &database.read()?, out),
            Self::Show(args) => show::show(&args, &database.read()?, out),
            Self::History(args) => history::history(&args, &database.read()?, out),
            Self::Status => status::status(&database.read()?, out),
            Self::Pause(args) => pause::pause(&args, &database.open()?, out),
            Self::Resume(args) => pause::resume(&args, &database.open()?, out),
            Self::Changes(args) => changes::changes(&args, &database.read()?, out),
            Self::Edit(args) => edit::edit(&args, &database.open()?, out),
            Self::Fire(args) => fire::fire(&args, &database.open()?, out),
            Self::Enqueue(args) => enqueue::enqueue(&args, &database.open()?, out),
            Self::Cancel(args) => enqueue::cancel(&args, &database.open()?, out),
            Self::Interrupt(args) => fire::interrupt(&args, &database.open()?, out),
            Self::Remove(args) => remove::remove(&args, &database.open()?, out),
            Self::Calendar(args) => calendar::calendar(&args, database, out),
            Self::Queue(args) => queue::queue(&args, database, out),
            Self::Backup(args) => backup::backup(&args, database, out),
            Self::Prune(args) => prune::prune(&args, database, out),
            Self::Copy(args) => copy::copy(args, out),
            Self::Completions(args) => completions::completions(&args, definition(), out),
        };
        result.and(out.flush())
    }
}
