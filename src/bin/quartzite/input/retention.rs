//! The options that say how much history is kept.

use std::time::Duration;

use quartzite::StoreOptions;
use quartzite::human::parse_length;

use super::options::trimmed;

#[derive(clap::Args)]
pub struct RetentionOptions {
    /// How long finished runs are kept, from now on [default: as stored, or 30d]
    #[arg(long, value_name = "LENGTH", value_parser = parse_length)]
    keep_history: Option<Duration>,
    /// How many finished runs are kept, from now on [default: as stored, or 1000000]
    #[arg(long, value_name = "N", value_parser = trimmed::<u64>)]
    keep_runs: Option<u64>,
    /// How much of their errors, outputs and data is kept, from now on [default: as stored, or 1GB]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    keep_bytes: Option<u64>,
}

impl RetentionOptions {
    pub fn apply(&self, options: StoreOptions) -> StoreOptions {
        let options = self.keep_history.into_iter().fold(options, StoreOptions::keep_history);
        let options = self.keep_runs.into_iter().fold(options, StoreOptions::keep_runs);
        self.keep_bytes.into_iter().fold(options, StoreOptions::keep_bytes)
    }
}

/// Reads a size such as `500MB` or `1.5 GiB`.
fn parse_size(text: &str) -> Result<u64, String> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = unit.strip_suffix('b').unwrap_or(unit);
    let (prefix, base) = unit.strip_suffix('i').map_or((unit, 1000_f64), |prefix| (prefix, 1024.0));
    let power = ["", "k", "m", "g", "t"].iter().position(|&known| known == prefix);
    match (number.trim().parse::<f64>(), power) {
        (Ok(number @ 0.0..), Some(power)) => Ok((number * base.powi(power as i32)) as u64),
        _ => Err("use a number with a unit of B, kB, MB, GB or TB, such as 500MB".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn a_size_is_read_in_any_letter_case_and_spacing() {
        for text in ["1500000", "1.5MB", " 1.5 mb ", "1500k", "1500000 B"] {
            assert_eq!(parse_size(text), Ok(1_500_000), "{text}");
        }
        assert_eq!(parse_size("2GiB"), Ok(2 << 30));
        for text in ["", "MB", "-1GB", "1,5GB", "1 day", "inf"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }
}
