//! Job data as it may be shown.

use serde_json::Value;

/// Hides the values in `env`, which is where secrets usually are. They cannot be found in text
/// that is not JSON, so that gives `None`.
pub fn masked_data(json: &str) -> Option<Value> {
    let mut data: Value = serde_json::from_str(json).ok()?;
    match data.get_mut("env") {
        Some(Value::Object(env)) => env.values_mut().for_each(|value| *value = "(hidden)".into()),
        Some(env) => *env = "(hidden)".into(),
        None => {}
    }
    Some(data)
}
