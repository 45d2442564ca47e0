//! Compares and merges JSON as text. A `serde_json::Value` would round any whole number that needs
//! more than 64 bits.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;

type Object<'a> = BTreeMap<String, &'a RawValue>;

/// Whether two texts hold the same JSON, whatever their spacing and the order of their keys.
pub(crate) fn same(a: &str, b: &str) -> bool {
    let value = |text| serde_json::from_str::<Value>(text).ok();
    // Reading a `Value` also limits how deeply the texts are nested.
    a == b || (value(a).is_some_and(|a| Some(a) == value(b)) && same_whole_numbers(a, b))
}

/// Like [`same`], for two `job_data` cells.
pub(crate) fn same_data(a: Option<&str>, b: Option<&str>) -> bool {
    same(a.unwrap_or("null"), b.unwrap_or("null"))
}

/// Whether two texts of the same shape have the same whole numbers in the same places.
fn same_whole_numbers(a: &str, b: &str) -> bool {
    fn members(text: &str) -> Option<Vec<&RawValue>> {
        let object = serde_json::from_str::<Object<'_>>(text);
        object.map(|object| object.into_values().collect()).or(serde_json::from_str(text)).ok()
    }
    let is_whole = |text: &str| text.trim().bytes().all(|c| c.is_ascii_digit() || c == b'-');
    match members(a).zip(members(b)) {
        Some((a, b)) => a.iter().zip(b).all(|(a, b)| same_whole_numbers(a.get(), b.get())),
        None => !is_whole(a) || !is_whole(b) || a.trim() == b.trim(),
    }
}

/// Lays each text over those before it. An object overrides the keys of an object, `null` changes
/// nothing, and anything else takes the place of what was there.
pub(crate) fn overlay<'a>(layers: impl Iterator<Item = &'a str>) -> serde_json::Result<String> {
    let (mut object, mut other) = (None::<Object<'_>>, "null");
    for layer in layers {
        match serde_json::from_str::<&RawValue>(layer)?.get() {
            "null" => {}
            text if text.starts_with('{') => {
                object.get_or_insert_default().extend(serde_json::from_str::<Object<'_>>(text)?);
            }
            text => (object, other) = (None, text),
        }
    }
    object.map_or_else(|| Ok(other.to_owned()), |object| serde_json::to_string(&object))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spacing_and_the_order_of_keys_do_not_count_but_every_digit_does() {
        assert!(same(r#"{"a": [1, "\u0078"], "b": 0.50}"#, r#"{"b":0.5,"a":[1,"x"]}"#));
        assert!(!same("[1, 2]", "[2, 1]"));
        assert!(!same("{oops", "{oops "));
        let big = |n: u128| format!(r#"{{"ids": [{n}]}}"#);
        assert!(!same(&big(u128::MAX), &big(u128::MAX - 1)));
    }

    #[test]
    fn only_objects_are_merged() {
        let merged = |layers: &[&str]| overlay(layers.iter().copied()).unwrap();
        assert_eq!(merged(&[r#"{"a":1,"b":1}"#, " null", r#" {"b":2}"#]), r#"{"a":1,"b":2}"#);
        assert_eq!(merged(&[r#"{"a":1}"#, "7"]), "7");
        assert_eq!(merged(&[r#"{"a":1}"#, "7", r#"{"b":2}"#]), r#"{"b":2}"#);
        assert_eq!(merged(&[]), "null");
    }
}
