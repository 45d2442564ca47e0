//! `completions`

use clap_complete::Shell;

use crate::failure::Result;
use crate::output::Out;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  source <(quartzite completions bash)
  quartzite completions fish > ~/.config/fish/completions/quartzite.fish")]
pub struct Args {
    /// The shell to complete in
    #[arg(ignore_case = true)]
    shell: Shell,
}

/// Prints the script for `definition`, which describes the whole command line.
pub fn completions(args: &Args, mut definition: clap::Command, out: &mut Out) -> Result {
    // The generator panics if a write fails, as one to a closed pipe does.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut definition, "quartzite", &mut script);
    out.raw(&script)
}
