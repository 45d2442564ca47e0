//! The `quartzite` command. It uses the library's public API and nothing else.

mod commands;
mod database;
mod failure;
mod init_process;
mod input;
mod output;

use std::io::Write;
use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};

use crate::commands::Command;
use crate::database::Database;
use crate::failure::Failure;
use crate::output::{Format, harmless};

/// The exit status of a command that could not do what it was asked.
const EXIT_FAILED: u8 = 1;
/// The exit status for a command line that cannot be read.
const EXIT_USAGE: u8 = 2;
/// The exit status of a command that worked, and found the store in trouble.
const EXIT_UNHEALTHY: u8 = 3;

/// Operate a Quartzite store, or run it as a cron that remembers
#[derive(Parser)]
#[command(
    name = "quartzite",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  quartzite add backup --schedule '30 2 * * *' -- ./backup.sh
  quartzite run
  quartzite --db app.db pause nightly
  quartzite history backup --outcome failed"
)]
struct Cli {
    #[command(flatten)]
    database: Database,
    /// Print JSON
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    // Unlike the library's own choice, this runs on any processor. Nothing has installed another.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    quartzite::command::launcher::launch_if_asked();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error),
    };
    if matches!(cli.command, Command::Run(_)) && init_process::is_this_process() {
        return init_process::supervise().unwrap_or_else(|error| {
            complain(&format!("cannot run the scheduler under process 1: {error}"), EXIT_FAILED)
        });
    }
    let format = if cli.json { Format::Json } else { Format::Text };
    match cli.command.execute(&cli.database, format, Cli::command) {
        Ok(()) | Err(Failure::ClosedPipe) => ExitCode::SUCCESS,
        Err(Failure::Message(message)) => complain(&message, EXIT_FAILED),
        Err(Failure::Unhealthy(message)) => complain(&message, EXIT_UNHEALTHY),
    }
}

/// Prints help as it is, and a mistake as one line.
fn usage(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        error.exit();
    }
    let text = error.to_string();
    let mut paragraphs: Vec<String> = (text.trim_start_matches("error: ").split("\n\n"))
        .take_while(|part| !part.starts_with("Usage:") && !part.starts_with("For more information"))
        .map(|part| part.lines().map(str::trim).collect::<Vec<_>>().join(" "))
        .collect();
    if error.kind() == ErrorKind::UnknownArgument {
        // clap would advise handing a mistyped option to the program.
        paragraphs.retain(|part| !part.starts_with("tip: to pass"));
        let word = error.get(ContextKind::InvalidArg).map(ToString::to_string);
        paragraphs.extend(word.as_deref().and_then(advice_on_stray).map(String::from));
    }
    complain(&paragraphs.join("; "), EXIT_USAGE)
}

/// Why a word that no option takes may be there. Word processors change dashes and quotes.
fn advice_on_stray(word: &str) -> Option<&'static str> {
    if word.starts_with(['–', '—']) {
        Some("an option begins with two plain hyphens")
    } else if word.contains(['‘', '’', '“', '”']) {
        Some("a shell needs straight quotes around a value with spaces")
    } else if word.starts_with('-') {
        None
    } else {
        Some("put a value with spaces in quotes, and a program after --")
    }
}

fn complain(message: &str, status: u8) -> ExitCode {
    writeln!(std::io::stderr(), "quartzite: {}", harmless(message)).ok();
    ExitCode::from(status)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_options_of_a_command_clash() {
        super::Cli::command().debug_assert();
    }
}
