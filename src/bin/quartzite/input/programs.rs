//! A first check of the program that a job is to run.

use quartzite::command::{CommandHandler, Program};
use quartzite::{JobStore, Key};
use serde_json::{Map, Value};

use crate::failure::Result;

/// A warning, if the program cannot be found where a run would look for it. That is not an error,
/// because the scheduler may have another `PATH`, or run on another machine.
pub fn missing(store: &JobStore, trigger: Option<&Key>, job: &Key) -> Result<Option<String>> {
    let Some(job) = store.job(job)?.filter(|job| job.handler == CommandHandler::NAME) else {
        return Ok(None);
    };
    let trigger = trigger.map(|key| store.trigger(key)).transpose()?.flatten();
    let layers = [job.data, trigger.and_then(|info| info.trigger.data)];
    let Some(Program { argv, cwd, env, .. }) = merged(layers) else { return Ok(None) };
    let Some(name) = argv.first() else { return Ok(None) };
    let cwd = cwd.unwrap_or_default();
    let path = env.get("PATH").map(Into::into).or(std::env::var_os("PATH")).unwrap_or_default();
    let found = match name.contains('/') {
        true => cwd.join(name).is_file(),
        false => std::env::split_paths(&path).any(|folder| cwd.join(folder).join(name).is_file()),
    };
    let advice = if name.contains(' ') {
        " For a shell line, use -- sh -c 'LINE'."
    } else if env.get("PATH").is_some_and(|path| path.contains(['$', '~'])) {
        " Nothing expands $ or ~ in the job's PATH."
    } else {
        ""
    };
    Ok((!found).then(|| format!("Warning: cannot find the program `{name}`.{advice}")))
}

/// Lays the trigger's data over the job's, as a run does: key by key, and variable by variable.
fn merged(layers: [Option<String>; 2]) -> Option<Program> {
    let (mut data, mut env) = (Map::new(), Map::new());
    for json in layers.iter().flatten() {
        data.extend(serde_json::from_str::<Map<String, Value>>(json).ok()?);
        if let Some(Value::Object(variables)) = data.remove("env") {
            env.extend(variables);
        }
    }
    data.insert("env".into(), env.into());
    serde_json::from_value(data.into()).ok()
}
