//! `copy`

use std::path::PathBuf;

use indicatif::{ProgressBar, ProgressStyle};
use quartzite::JobStore;
use serde_json::json;

use crate::database::{Database, Origin, creation_notice};
use crate::failure::Result;
use crate::output::{Out, words};

#[derive(clap::Args)]
#[command(after_help = "\
Stop every scheduler first. FROM is left as it is, so make sure that nothing runs it afterwards.

Examples:
  quartzite copy quartzite.db postgres://app@db.internal/app
  quartzite --db local.db init && quartzite copy \"$QUARTZITE_DB\" local.db")]
pub struct Args {
    /// The store to copy: a path or a URL
    from: PathBuf,
    /// An empty store, or a place for one
    to: PathBuf,
}

pub fn copy(args: Args, out: &mut Out) -> Result {
    let from = Database::from(args.from).read()?;
    let (to, origin) = Database::from(args.to).create(JobStore::options())?;
    if origin == Origin::Created && !out.is_json() {
        out.line(creation_notice(&to))?;
    }
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} rows, {eta} left");
    let bar = ProgressBar::no_length().with_style(style.map_err(|error| error.to_string())?);
    let rows = from.copy_to(&to, |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    });
    bar.finish_and_clear();
    let (rows, from, to) = (rows?, from.location(), to.location());
    let text = format!("Copied {} from {from} to {to}.", words::count(rows, "row"));
    out.report(text, &json!({ "from": from, "to": to, "rows": rows }))
}
