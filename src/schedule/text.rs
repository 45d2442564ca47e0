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

/// Reads `HH:MM`, `HH:MM:SS`, `9am`, `5:30 pm`, `noon` or `midnight` as milliseconds since midnight.
pub(super) fn parse_time(text: &str) -> Result<i64> {
    let lower = text.trim().to_ascii_lowercase();
    let half_day = [("am", 0), ("a.m.", 0), ("pm", 12), ("p.m.", 12)]
        .into_iter()
        .find_map(|(ending, hours)| Some((lower.strip_suffix(ending)?, hours)));
    let digits = half_day.map_or(lower.as_str(), |(digits, _)| digits);
    let parts: Option<Vec<u32>> = digits.split(':').map(|part| number(part.trim())).collect();
    let (hour, rest) = match (lower.as_str(), parts.as_deref(), half_day) {
        ("midnight", ..) => return Ok(0),
        ("noon", ..) => return Ok(12 * HOUR),
        (_, Some([hour @ 1..=12, rest @ ..]), Some((_, hours))) => (Some(hour % 12 + hours), rest),
        // An hour alone could be in either half of the day.
        (_, Some([hour @ 0..24, rest @ ..]), None) if !rest.is_empty() => (Some(*hour), rest),
        _ => (None, &[][..]),
    };
    match hour {
        Some(hour) if rest.len() <= 2 && rest.iter().all(|part| *part < 60) => {
            let rest =
                rest.iter().zip([MINUTE, SECOND]).map(|(part, unit)| i64::from(*part) * unit);
            Ok(i64::from(hour) * HOUR + rest.sum::<i64>())
        }
        _ => Err(refusal!(
            "time of day {} is not HH:MM or HH:MM:SS from 00:00 to 23:59:59, or a time such as 9am",
            Quoted(text.trim())
        )),
    }
}

/// Writes `HH:MM`, or `HH:MM:SS` if there are seconds.
pub(super) fn format_time(time: i64) -> String {
    let (hour, minute) = (time / HOUR, time % HOUR / MINUTE);
    match time % MINUTE / SECOND {
        0 => format!("{hour:02}:{minute:02}"),
        second => format!("{hour:02}:{minute:02}:{second:02}"),
    }
}
