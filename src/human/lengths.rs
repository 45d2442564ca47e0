//! Lengths of time, such as `90s` or `1h 30m`.

use std::time::Duration;

use super::typography::plain;
use crate::schedule::{MAX_LENGTH_MS, fixed_length};

pub fn parse_length(text: &str) -> Result<Duration, String> {
    match fixed_length(&plain(text)?) {
        Some(millis @ ..=MAX_LENGTH_MS) => Ok(Duration::from_millis(millis.unsigned_abs())),
        Some(_) => Err("it is over the limit of 1,000 years".into()),
        None => Err("use whole numbers with a unit of ms, s, m, h, d or w, such as 1h30m".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spelling_and_spacing_do_not_matter_but_a_unit_does() {
        for text in
            ["1h30m", " 1 Hour 30 MINS ", "1 hour and 30 minutes", "90m", "5400s", "“90\u{a0}min”"]
        {
            assert_eq!(parse_length(text), Ok(Duration::from_secs(5400)), "{text}");
        }
        for text in ["", "30", "m", "1.5h", "-1s", "1 month", "99999999999999999999999w", "1é"] {
            assert!(parse_length(text).is_err(), "{text}");
        }
    }
}
