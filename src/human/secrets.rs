//! Job data as it may be shown.

use crate::model::ExactJson;

/// Hides the values in `env`, which is where secrets usually are. They cannot be found in text
/// that is not JSON, so that gives `None`.
pub fn masked_data(json: &str) -> Option<ExactJson> {
    let mut data: ExactJson = serde_json::from_str(json).ok()?;
    if let ExactJson::Object(fields) = &mut data {
        let secrets = match fields.get_mut("env") {
            Some(ExactJson::Object(env)) => env.values_mut().collect(),
            env => Vec::from_iter(env),
        };
        for secret in secrets {
            *secret = ExactJson::of(&"(hidden)").ok()?;
        }
    }
    Some(data)
}
