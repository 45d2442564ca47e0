//! `H` and `spread`, which give each trigger its own fixed place in a range of times.
//!
//! Stored triggers depend on every step from a key to a place, so none may ever change.

use std::sync::Arc;

use super::error::{Quoted, Result, refusal};
use super::expression::Expression;
use super::field::{Field, weekday_name};
use super::kind::{Kind, Scatter, Schedule};
use super::pattern::{Pattern, Times};
use super::text::{number, tidy};

/// The hash of a trigger's key.
#[derive(Clone, Copy)]
struct Seed(u64);

impl Seed {
    /// 64-bit FNV-1a of the group, a byte that UTF-8 never uses, and the name.
    fn of(group: &str, name: &str) -> Self {
        let bytes = group.bytes().chain([0xff]).chain(name.bytes());
        Self(bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
            (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
        }))
    }

    /// A number below `count`, from output number `draw` of SplitMix64. Each field has a draw of its
    /// own, so that a trigger's hour says nothing about its minute.
    fn pick(self, draw: u64, count: u64) -> u64 {
        let mut mixed = self.0.wrapping_add(draw.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ mixed >> 31) % count
    }
}

/// The draws 1 to 6 belong to the fields from the second to the day of the week.
const SPREAD_DRAW: u64 = 7;
const WEEKDAY_DRAW: u64 = 6;

impl Schedule {
    /// The schedule of one trigger, with its `H` or `spread` replaced by that trigger's place.
    pub(crate) fn for_key(self, group: &str, name: &str) -> Result<Self> {
        let seed = || Seed::of(group, name);
        match (self.scatter, &self.kind) {
            (Scatter::Fields, Kind::Pattern(pattern)) => {
                let text = fill_in(&pattern.text, Some(seed()))?;
                Ok(Self { zone: self.zone, ..Self::from_pattern(cron_pattern(&text)?) })
            }
            (Scatter::Spread(length), kind) => {
                let delay = seed().pick(SPREAD_DRAW, length as u64) as i64;
                let kind = match kind {
                    Kind::Pattern(pattern) => {
                        Kind::Pattern(Arc::new(Pattern { delay, ..Pattern::clone(pattern) }))
                    }
                    _ => kind.clone(),
                };
                Ok(Self { kind, zone: self.zone, scatter: Scatter::Delayed(delay) })
            }
            _ => Ok(self),
        }
    }
}

/// Reads cron that may have an `H`. Until there is a key, each `H` stands for its first value.
pub(super) fn read_cron(text: &str) -> Result<Schedule> {
    let tidied = text.contains(['H', 'h']).then(|| tidy(text));
    let Some(text) = tidied.filter(|text| text.split([' ', ',']).any(is_hashed)) else {
        return cron_pattern(text).map(Schedule::from_pattern);
    };
    let earliest = cron_pattern(&fill_in(&text, None)?)?;
    Ok(Schedule {
        scatter: Scatter::Fields,
        ..Schedule::from_pattern(Pattern { text, ..earliest })
    })
}

fn cron_pattern(text: &str) -> Result<Pattern> {
    let Expression { text, days, clock } = Expression::parse(text, "0")?;
    Ok(Pattern { text, days, times: Times::Clock(clock), delay: 0 })
}

fn is_hashed(item: &str) -> bool {
    item == "H" || item.starts_with("H/") || item.starts_with("H(")
}

/// Writes plain values in place of each `H`.
fn fill_in(text: &str, seed: Option<Seed>) -> Result<String> {
    let mut fields: Vec<String> = text.split(' ').map(str::to_owned).collect();
    let is_unix = fields.len() == 5;
    // A bare `H` as the date stops at 28, so that it fires in every month.
    let grammars = [
        (Field::SECOND, 0, 59),
        (Field::MINUTE, 0, 59),
        (Field::HOUR, 0, 23),
        (Field::DATE, 1, 28),
        (Field::MONTH, 1, 12),
        if is_unix { (Field::UNIX_WEEKDAY, 0, 6) } else { (Field::WEEKDAY, 1, 7) },
    ];
    let draws = grammars.into_iter().zip(1..).skip(usize::from(is_unix));
    for (text, ((field, first, last), draw)) in fields.iter_mut().zip(draws) {
        let pick = |count: u32| seed.map_or(0, |seed| seed.pick(draw, count.into()) as u32);
        // Quartz cron with no `?` takes weekdays only by name.
        let by_name = draw == WEEKDAY_DRAW && !is_unix;
        let items = text.split(',').map(|item| {
            if !is_hashed(item) {
                return Ok(item.to_owned());
            }
            let Hashed { first, last, step } = Hashed::parse(item, &field, (first, last))?;
            let write = |value: u32| match by_name && !item.contains(|c: char| c.is_ascii_digit()) {
                true => weekday_name(value - 1).to_owned(),
                false => value.to_string(),
            };
            Ok(match step {
                Some(step) => format!("{}-{}/{step}", write(first + pick(step)), write(last)),
                None => write(first + pick(last - first + 1)),
            })
        });
        *text = items.collect::<Result<Vec<_>>>()?.join(",");
    }
    Ok(fields.join(" "))
}

/// `H`, `H/15`, `H(0-29)` or `H(0-29)/10`.
struct Hashed {
    first: u32,
    last: u32,
    step: Option<u32>,
}

impl Hashed {
    fn parse(item: &str, field: &Field, whole: (u32, u32)) -> Result<Self> {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(step)),
            None => (item, None),
        };
        let ends = range.strip_prefix("H(").and_then(|ends| ends.strip_suffix(')'));
        let (first, last) = match ends.and_then(|ends| ends.split_once('-')) {
            Some((first, last)) => (field.value(first, item)?, field.value(last, item)?),
            None if range == "H" => whole,
            None => return Err(field.malformed(item, "use H, H/n, H(a-b) or H(a-b)/n")),
        };
        if last < first {
            return Err(field.malformed(item, "put the lower value first"));
        }
        let count = last - first + 1;
        let step = step.map(|step| {
            number(step).filter(|step| (1..=count).contains(step)).ok_or_else(|| {
                refusal!("{} {} needs a step in the range 1-{count}", field.name, Quoted(item))
            })
        });
        Ok(Self { first, last, step: step.transpose()? })
    }
}
