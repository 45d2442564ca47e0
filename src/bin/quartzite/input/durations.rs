//! Lengths of time, such as `90s` or `1h 30m`.

use std::time::Duration;

const UNITS: [(&[&str], u64); 6] = [
    (&["ms", "msec", "millisecond", "milliseconds"], 1),
    (&["s", "sec", "secs", "second", "seconds"], 1000),
    (&["m", "min", "mins", "minute", "minutes"], 60_000),
    (&["h", "hr", "hrs", "hour", "hours"], 3_600_000),
    (&["d", "day", "days"], 86_400_000),
    (&["w", "week", "weeks"], 604_800_000),
];

const LONGEST_MS: u64 = 1000 * 366 * 86_400_000;

pub fn parse(text: &str) -> Result<Duration, String> {
    let text = text.trim().to_ascii_lowercase();
    if text == "0" {
        return Ok(Duration::ZERO);
    }
    let (mut rest, mut total) = (text.as_str(), 0_u64);
    loop {
        let digits = take(&mut rest, char::is_ascii_digit);
        let word = take(&mut rest, char::is_ascii_alphabetic);
        let unit = UNITS.iter().find(|(names, _)| names.contains(&word));
        let Some((_, one)) = unit.filter(|_| !digits.is_empty()) else {
            return Err(
                "use whole numbers with a unit of ms, s, m, h, d or w, such as 1h30m".into()
            );
        };
        total = total.saturating_add(one.saturating_mul(digits.parse().unwrap_or(u64::MAX)));
        if total > LONGEST_MS {
            return Err("it is over the limit of 1,000 years".into());
        }
        if rest.is_empty() {
            return Ok(Duration::from_millis(total));
        }
    }
}

/// A bare number, for the options that are named after a column in milliseconds.
pub fn parse_millis(text: &str) -> Result<Duration, String> {
    parse(&format!("{text}ms")).map_err(|_| "it must be a whole number of milliseconds".into())
}

fn take<'a>(text: &mut &'a str, keep: fn(&char) -> bool) -> &'a str {
    let (taken, rest) = text.split_at(text.find(|next| !keep(&next)).unwrap_or(text.len()));
    *text = rest.trim_start();
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_and_spacing_do_not_matter_but_a_unit_does() {
        for text in ["1h30m", " 1 Hour 30 MINS ", "90m", "5400s"] {
            assert_eq!(parse(text), Ok(Duration::from_secs(5400)), "{text}");
        }
        for text in ["", "30", "m", "1.5h", "-1s", "1 month", "99999999999999999999999w", "1é"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
