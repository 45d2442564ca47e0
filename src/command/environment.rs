//! The folder and the variables that a program starts with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use crate::model::ExactJson;
use crate::{JobError, Run};

/// The most JSON that `QUARTZITE_DATA` may hold. Linux refuses a variable of 128 KiB.
const DATA_BYTES: usize = 120 << 10;

pub(super) struct Environment {
    folder: Option<PathBuf>,
    /// Where a name comes twice, the later value counts.
    variables: Vec<(String, OsString)>,
}

impl Environment {
    /// `own` is the `env` of the run's merged data.
    pub(super) fn of(
        run: &Run,
        folder: Option<PathBuf>,
        own: BTreeMap<String, String>,
    ) -> Result<Self, JobError> {
        let mut variables = Vec::new();
        if let Some(folder) = &folder {
            check_folder(folder)?;
            // A shell takes the folder's name from here, and the inherited one is the scheduler's.
            variables.extend(folder.is_absolute().then(|| ("PWD".into(), folder.into())));
        }
        let of_run = [
            ("QUARTZITE_DATA", other_data(run)?),
            ("QUARTZITE_FIRING_ID", run.firing_id().to_string()),
            ("QUARTZITE_TRIGGER", run.trigger().map(ToString::to_string).unwrap_or_default()),
            ("QUARTZITE_SCHEDULED_TIME", run.scheduled_time().timestamp_millis().to_string()),
            ("QUARTZITE_ATTEMPT", run.attempt().to_string()),
            ("QUARTZITE_SHARD", run.shard().to_string()),
            ("QUARTZITE_SHARDS", run.shards().to_string()),
            ("QUARTZITE_SHARD_PARAMETER", run.shard_parameter().unwrap_or_default().to_owned()),
        ];
        let of_run = of_run.map(|(name, value)| (name.to_owned(), value));
        let all = variables_of_job(run).into_iter().chain(own).chain(of_run);
        variables.extend(all.map(|(name, value)| (name, value.into())));
        Ok(Self { folder, variables })
    }

    pub(super) fn apply(&self, command: &mut Command) {
        if let Some(folder) = &self.folder {
            command.current_dir(folder);
        }
        for (name, _) in std::env::vars_os().filter(|(name, value)| is_secret(name, value)) {
            command.env_remove(name);
        }
        command.envs(self.variables.iter().map(|(name, value)| (name, value)));
    }
}

fn is_secret(name: &OsStr, value: &OsStr) -> bool {
    #[cfg(feature = "postgres")]
    if name == "PGPASSWORD" {
        return crate::store::pgpassword_is_a_stores();
    }
    let could_hold_password =
        || ["://", "password"].iter().any(|sign| value.to_string_lossy().contains(sign));
    name.as_encoded_bytes().starts_with(b"QUARTZITE_ADMIN_")
        || (name == "QUARTZITE_DB" && could_hold_password())
}

/// Spawning reports a folder's fault as if it were the program's, so the folder is tried first.
fn check_folder(folder: &Path) -> Result<(), String> {
    // Looking up `.` in a folder takes the same permission as entering it.
    folder.join(".").metadata().map(drop).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => {
            format!("the working folder {} does not exist", folder.display())
        }
        _ => format!("cannot enter the working folder {}: {error}", folder.display()),
    })
}

/// The job's own variables. The `env` of a trigger or a firing replaces them in the merged data,
/// where it is meant to add to them.
fn variables_of_job(run: &Run) -> BTreeMap<String, String> {
    let data = run.job().data.as_deref().and_then(|json| serde_json::from_str::<Value>(json).ok());
    let env = data.and_then(|mut data| data.get_mut("env").map(Value::take));
    env.and_then(|env| serde_json::from_value(env).ok()).unwrap_or_default()
}

/// The run's data as JSON, less the keys that describe the program.
fn other_data(run: &Run) -> Result<String, JobError> {
    let mut data: BTreeMap<String, ExactJson> =
        run.data().map_err(|_| JobError::no_retry("job data: it must be a JSON object"))?;
    data.retain(|key, _| !["argv", "cwd", "env"].contains(&key.as_str()));
    let json = ExactJson::Object(data).to_string();
    if json.len() > DATA_BYTES {
        return Err(JobError::no_retry(format_args!(
            "job data: it takes {} bytes, and a program can be given at most {DATA_BYTES}",
            json.len()
        )));
    }
    Ok(json)
}
