//! The stated limits, and the checks that hold values to them.

use chrono::{DateTime, Utc};

use super::Key;

pub(crate) const NAME_CHARS: usize = 200;
pub(crate) const DATA_BYTES: usize = 1 << 20;
pub(crate) const DEFAULT_PRIORITY: i32 = 5;
pub(crate) const SHARDS: u32 = 10_000;
pub(crate) const TEXT_BYTES: usize = 64 << 10;
/// Each shard holds a copy of the data or cause that its firing was given; this bounds them together.
pub(crate) const FIRING_BYTES: usize = 32 << 20;
/// How often one run is started again after its process has died under it.
pub(crate) const RECOVERIES: u32 = 10;
/// The last millisecond of the year 9999.
pub(crate) const LAST_TIME: i64 = 253_402_300_799_999;

/// What is wrong with a value, for a row's `error` cell or an [`Error::Invalid`](crate::Error).
pub(crate) type Checked<T = ()> = Result<T, String>;

pub(crate) fn name(what: &str, name: &str) -> Checked {
    if name.is_empty() {
        Err(format!("the {what} is empty"))
    } else if name.len() > NAME_CHARS && name.chars().nth(NAME_CHARS).is_some() {
        Err(format!("the {what} is longer than {NAME_CHARS} characters"))
    } else {
        text(what, name)
    }
}

pub(crate) fn key(key: &Key) -> Checked {
    name("name", key.name())?;
    name("group", key.group())
}

/// Why something is paused.
pub(crate) fn reason(reason: &str) -> Checked {
    match reason.chars().nth(1000) {
        Some(_) => Err("the reason is longer than 1,000 characters".into()),
        None => text("reason", reason),
    }
}

/// Free text that goes into a cell.
pub(crate) fn text(what: &str, text: &str) -> Checked {
    if text.len() > DATA_BYTES {
        Err(format!("the {what} is {} bytes long; the limit is 1 MiB", text.len()))
    } else if text.contains('\0') {
        Err(format!("the {what} contains a NUL character"))
    } else {
        Ok(())
    }
}

pub(crate) fn json(what: &str, json: Option<&str>) -> Checked {
    let Some(json) = json else { return Ok(()) };
    text(what, json)?;
    serde_json::from_str::<serde::de::IgnoredAny>(json)
        .map(drop)
        .map_err(|error| format!("the {what} is not valid JSON: {error}"))
}

/// The data that one firing is given, of which each of its shards holds a copy.
pub(crate) fn firing_data(data: Option<&str>, shards: u32) -> Checked {
    json("job_data", data)?;
    match data.map_or(0, str::len) {
        bytes if bytes.saturating_mul(shards as usize) > FIRING_BYTES => Err(format!(
            "{bytes} bytes of data for each of {shards} shards is over the limit of 32 MiB in all"
        )),
        _ => Ok(()),
    }
}

pub(crate) fn time(what: &str, time: Option<DateTime<Utc>>) -> Checked {
    match time {
        Some(time) if !(0..=LAST_TIME).contains(&time.timestamp_millis()) => {
            Err(format!("the {what} {time} is outside the years 1970 to 9999"))
        }
        _ => Ok(()),
    }
}

/// The last `bytes` of a text, in a form that every database can store.
pub(crate) fn tail(text: &str, bytes: usize) -> String {
    let last = |text: &str| {
        let mut starts = text.len().saturating_sub(bytes)..text.len();
        starts.find(|start| text.is_char_boundary(*start)).unwrap_or(text.len())
    };
    let text = text[last(text)..].replace('\0', "\u{fffd}");
    text[last(&text)..].to_owned()
}
