//! Finds a run by its id.

use crate::model::{RunId, RunInfo, RunQuery};
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

pub(crate) fn find(txn: &mut Txn<'_>, id: RunId) -> Result<Option<RunInfo>> {
    let query = RunQuery::new().before(RunId(id.0.saturating_add(1))).limit(1);
    Ok(txn.tx.list_runs(&query)?.pop().filter(|run| run.run_id == id))
}

pub(crate) fn existing(txn: &mut Txn<'_>, id: RunId) -> Result<RunInfo> {
    find(txn, id)?.ok_or_else(|| Error::NotFound(format!("run {id}")))
}
