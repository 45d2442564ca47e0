//! `prune`

use quartzite::JobStore;
use serde_json::json;

use crate::database::Database;
use crate::failure::Result;
use crate::input::retention::RetentionOptions;
use crate::output::{Out, words};

#[derive(clap::Args)]
#[command(after_help = "\
A scheduler prunes by itself, but the database then keeps the space for new rows. With --compact it \
is rewritten, which needs room for a copy of what is left; a running scheduler waits meanwhile.

Examples:
  quartzite prune --keep-history 7d
  quartzite prune --keep-bytes 100MB --compact")]
pub struct Args {
    #[command(flatten)]
    retention: RetentionOptions,
    /// Then give the free space back to the file system
    #[arg(long, alias = "vacuum")]
    compact: bool,
}

pub fn prune(args: &Args, database: &Database, out: &mut Out) -> Result {
    let store = database.open_with(args.retention.apply(JobStore::options().must_exist()))?;
    let pruned = store.prune()?;
    let freed = args.compact.then(|| store.compact()).transpose()?;
    let mut text = format!("Pruned {} of finished runs and triggers.", words::count(pruned, "row"));
    text.extend(freed.map(|bytes| format!(" Gave back {}.", indicatif::DecimalBytes(bytes))));
    out.report(text, &json!({ "pruned": pruned, "freed_bytes": freed }))
}
