//! The chains between jobs.

use super::portable::{Portable, args};
use crate::Result;
use crate::model::{Job, Key};

/// A job that chains to others.
#[derive(Clone, Debug)]
pub(crate) struct Chain {
    pub job: Key,
    /// Their names as its cells give them.
    pub targets: Vec<Key>,
    pub is_acyclic: bool,
    revision: i64,
}

/// Statements on chains.
pub(crate) trait Chains {
    /// Each job that chains to others. Given a key, it may leave out those that cannot lead straight to that.
    fn chains(&mut self, to: Option<&Key>) -> Result<Vec<Chain>>;

    /// Notes whether a job is in no cycle, unless it has been edited since it was read.
    fn save_verdict(&mut self, chain: &Chain, is_acyclic: bool) -> Result<()>;
}

impl<T: Portable> Chains for T {
    fn chains(&mut self, to: Option<&Key>) -> Result<Vec<Chain>> {
        // A cell may have spaces around a dot, or be JSON with escapes in it.
        let loose = |letter: char| if letter.is_ascii_alphanumeric() { letter } else { '%' };
        let pattern =
            format!("%{}%", to.map_or("", Key::name).chars().map(loose).collect::<String>());
        let sql = "SELECT job_group, job_name, on_success, on_failure, is_acyclic, revision FROM quartzite_jobs
                   WHERE coalesce(on_success, on_failure) IS NOT NULL AND (on_success LIKE $1 OR on_failure LIKE $1) ORDER BY job_id";
        self.select(sql, args![pattern.as_str()], |mut cells| {
            let (job, lists) = (cells.key(), [cells.optional_string(), cells.optional_string()]);
            let targets = lists.iter().flatten().flat_map(|cell| Job::parse_chain(cell)).collect();
            Chain { job, targets, is_acyclic: cells.flag(), revision: cells.int() }
        })
    }

    fn save_verdict(&mut self, chain: &Chain, is_acyclic: bool) -> Result<()> {
        let sql = "UPDATE quartzite_jobs SET is_acyclic = $4
                   WHERE job_id = (SELECT job_id FROM quartzite_jobs WHERE job_group = $1 AND job_name = $2 AND revision = $3 /*SKIP LOCKED*/)";
        self.submit(sql, args![chain.job.group(), chain.job.name(), chain.revision, is_acyclic])
    }
}
