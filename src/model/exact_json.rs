//! JSON that keeps every digit. A `serde_json::Value` rounds a whole number of more than 64 bits.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

/// A JSON value whose numbers and strings stay as they were written. `{:#}` indents it.
#[derive(Serialize)]
#[serde(untagged)]
pub enum ExactJson {
    /// Fields, in the order of their names.
    Object(BTreeMap<String, ExactJson>),
    /// Items.
    Array(Vec<ExactJson>),
    /// A number, a string, a boolean or null.
    Scalar(Box<RawValue>),
}

impl ExactJson {
    /// Any value as JSON.
    #[cfg(feature = "admin")]
    pub fn of(value: &impl Serialize) -> serde_json::Result<Self> {
        serde_json::from_str(&serde_json::to_string(value)?)
    }

    fn split(raw: &RawValue) -> serde_json::Result<Self> {
        let text = raw.get();
        Ok(if text.starts_with('{') {
            let fields = serde_json::from_str::<BTreeMap<String, &RawValue>>(text)?.into_iter();
            let fields = fields.map(|(name, raw)| Ok((name, Self::split(raw)?)));
            Self::Object(fields.collect::<serde_json::Result<_>>()?)
        } else if text.starts_with('[') {
            let items = serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter();
            Self::Array(items.map(Self::split).collect::<serde_json::Result<_>>()?)
        } else {
            Self::Scalar(raw.to_owned())
        })
    }
}

impl<'de> Deserialize<'de> for ExactJson {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Box::<RawValue>::deserialize(deserializer)?;
        // Reading a `Value` limits how deeply the text is nested, and so how deep `split` goes.
        let checked = serde_json::from_str::<Value>(raw.get());
        checked.and_then(|_| Self::split(&raw)).map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for ExactJson {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write =
            if f.alternate() { serde_json::to_string_pretty } else { serde_json::to_string };
        f.write_str(&write(self).map_err(|_| fmt::Error)?)
    }
}
