//! `init`

use quartzite::JobStore;
use serde_json::json;

use crate::database::{Database, Origin, creation_notice};
use crate::failure::Result;
use crate::output::Out;

pub fn init(database: &Database, out: &mut Out) -> Result {
    let (store, origin) = database.create(JobStore::options())?;
    let text = match origin {
        Origin::Created => creation_notice(&store),
        Origin::Migrated => format!("Migrated {} to the format of this release.", store.location()),
        Origin::Found => format!("The tables in {} are up to date.", store.location()),
    };
    out.report(text, &json!({ "location": store.location(), "created": origin == Origin::Created, "migrated": origin == Origin::Migrated }))
}
