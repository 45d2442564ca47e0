//! Pieces of text handling that the grammars share.

use std::borrow::Cow;

use super::civil::{HOUR, MINUTE, SECOND};
use super::error::{Quoted, Result, refusal};

/// Gives a type with `FromStr` and `Display` its other conversions from and to text.
macro_rules! text_conversions {
    ($name:ty) => {
        impl TryFrom<&str> for $name {
            type Error = $crate::schedule::ScheduleError;

            fn try_from(text: &str) -> std::result::Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl TryFrom<&String> for $name {
            type Error = $crate::schedule::ScheduleError;

            fn try_from(text: &String) -> std::result::Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl TryFrom<String> for $name {
            type Error = $crate::schedule::ScheduleError;

            fn try_from(text: String) -> std::result::Result<Self, Self::Error> {
                text.parse()
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(
                &self,
                serializer: S,
            ) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(
                deserializer: D,
            ) -> std::result::Result<Self, D::Error> {
                let text = <String as serde::Deserialize>::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(super) use text_conversions;

/// The longest schedule, in bytes.
const MAX_LENGTH: usize = 1024;

pub(super) fn check_length(text: &str) -> Result<()> {
    match text.len() {
        0..=MAX_LENGTH => Ok(()),
        length => Err(refusal!("the schedule is {length} bytes long; the limit is {MAX_LENGTH}")),
    }
}

/// Undoes what word processors, web pages and spreadsheets do to text that is copied from them: it
/// gets plain dashes and spaces, and loses invisible marks and the quotes and spaces around it.
pub(super) fn plain(text: &str) -> Cow<'_, str> {
    const QUOTES: [char; 11] = ['"', '\'', '`', '‘', '’', '‚', '“', '”', '„', '«', '»'];
    // The byte-order mark, the soft hyphen, and the marks of no width.
    let invisible = |c| matches!(c, '\u{feff}' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}');
    let text =
        text.trim_matches(|c: char| c.is_whitespace() || QUOTES.contains(&c) || invisible(c));
    if text.is_ascii() {
        return Cow::Borrowed(text);
    }
    let visible = text.chars().filter(|character| !invisible(*character));
    visible
        .map(|character| match character {
            // Hyphens, en and em dashes, and the minus sign.
            '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
            _ if character.is_whitespace() => ' ',
            _ => character,
        })
        .collect()
}

/// What follows `keyword`, if `text` starts with that word in any letter case.
pub(super) fn after_keyword<'a>(text: &'a str, keyword: &str) -> Option<&'a str> {
    let (head, rest) = text.split_at_checked(keyword.len())?;
    (head.eq_ignore_ascii_case(keyword) && !rest.starts_with(char::is_alphabetic))
        .then(|| rest.trim_start())
}

/// The text before and after the first use of the word `keyword`.
pub(super) fn split_at_keyword<'a>(text: &'a str, keyword: &str) -> Option<(&'a str, &'a str)> {
    let mut in_word = false;
    text.char_indices().find_map(|(index, character)| {
        let continues_word = std::mem::replace(&mut in_word, character.is_alphabetic());
        if continues_word || !in_word {
            return None;
        }
        let rest = after_keyword(&text[index..], keyword)?;
        Some((text[..index].trim_end(), rest))
    })
}

/// Returns `text` in upper case with single spaces. Spaces beside a comma, or around a dash that
/// stands alone, are removed.
pub(super) fn tidy(text: &str) -> String {
    let mut tidied = String::with_capacity(text.len());
    let mut joins_next = true;
    for word in text.split_whitespace() {
        if !(joins_next || word == "-" || word.starts_with(',')) {
            tidied.push(' ');
        }
        tidied.push_str(word);
        joins_next = word == "-" || word.ends_with(',');
    }
    tidied.make_ascii_uppercase();
    tidied
}

/// Reads text that is only digits. A number that is too large becomes `u32::MAX`, which callers
/// then refuse as out of range.
pub(super) fn number(text: &str) -> Option<u32> {
    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))
        .then(|| text.parse().unwrap_or(u32::MAX))
}

/// Reads `HH:MM` or `HH:MM:SS` as milliseconds since midnight.
pub(super) fn parse_time(text: &str) -> Result<i64> {
    let mut parts = text.split(':').map(|part| number(part.trim()));
    match [parts.next(), parts.next(), parts.next(), parts.next()] {
        [Some(Some(hour @ 0..24)), Some(Some(minute @ 0..60)), second, None] => {
            second.unwrap_or(Some(0)).filter(|second| *second < 60).map(|second| {
                i64::from(hour) * HOUR + i64::from(minute) * MINUTE + i64::from(second) * SECOND
            })
        }
        _ => None,
    }
    .ok_or_else(|| {
        refusal!(
            "time of day {} is not HH:MM or HH:MM:SS from 00:00 to 23:59:59",
            Quoted(text.trim())
        )
    })
}

/// The inverse of [`parse_time`].
pub(super) fn format_time(time: i64) -> String {
    let (hour, minute) = (time / HOUR, time % HOUR / MINUTE);
    match time % MINUTE / SECOND {
        0 => format!("{hour:02}:{minute:02}"),
        second => format!("{hour:02}:{minute:02}:{second:02}"),
    }
}
