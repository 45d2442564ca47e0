//! How late a trigger every 100 ms gets, and how much memory its scheduler takes, beside each chore
//! that can be large. The scheduler is a process of its own, so that only its memory is counted.

mod bystander;
mod edits;
mod growth;
mod history;
mod operator;

use std::time::Instant;

use serde_json::{Value, json};

pub use self::bystander::{CHILD, child};
pub use self::edits::{REMOVER, remover};
use crate::rig::Outcome;

/// Its name, what it does with a size, and the sizes.
type Case = (&'static str, fn(usize) -> Outcome<Value>, &'static [usize]);

const CASES: &[Case] = &[
    ("mistaken-calendar", edits::mistaken_calendar, &[10_000]),
    ("large-data", edits::large_data, &[1000]),
    ("edit-job", edits::edit_job, &[1_000_000]),
    ("remove-job", edits::remove_job, &[1_000_000]),
    ("chain", growth::chain, &[1000, 10_000]),
    ("shards", growth::shards, &[1000, 10_000]),
    ("calendar-inserts", growth::calendar_inserts, &[1000, 10_000]),
    ("calendar-firings", growth::calendar_firings, &[1000, 10_000]),
    ("protected-history", history::protected, &[100_000, 1_000_000]),
    ("large-outputs", history::large_outputs, &[10_000]),
];

/// Prints a line for each case and size. The arguments may name one case, and then its size.
pub fn run(arguments: &[String]) -> Outcome<()> {
    let named = arguments.first();
    let size: Option<usize> = arguments.get(1).map(|text| text.parse()).transpose()?;
    let mut cases: Vec<_> = CASES.iter().collect();
    cases.retain(|(name, ..)| named.is_none_or(|named| named == name));
    if cases.is_empty() {
        let names: Vec<_> = CASES.iter().map(|(name, ..)| *name).collect();
        return Err(format!("no such case; there are: {}", names.join(", ")).into());
    }
    for (name, case, sizes) in cases {
        for &n in if size.is_some() { size.as_slice() } else { sizes } {
            let began = Instant::now();
            let result = case(n)?;
            let took_s = began.elapsed().as_secs();
            println!("{}", json!({ "case": name, "n": n, "result": result, "took_s": took_s }));
        }
    }
    Ok(())
}
