//! Runs Quartzite and its peers in turn, and prints a Markdown table of medians and ratios.
//!
//! `compare [ROUNDS] [WORD]` runs only the rows whose title has the word in it. `benches/peers`
//! says what the peers need.

use std::collections::HashMap;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use crate::rig::Outcome;

/// A title; Quartzite's command and field; the peer's name, command and field; the target ratio.
/// A field that ends in `_ms` is better when lower. Words with `=` are environment variables.
type Row = (&'static str, [&'static str; 2], [&'static str; 3], f64);

#[rustfmt::skip]
const ROWS: &[Row] = &[
    ("Drain, 10 workers", ["drain 20000 10", "per_s"], ["Quartz", "quartz sqlite drain 10000 10", "firings_per_s"], 30.0),
    ("Drain, 10 workers", ["drain 20000 10", "per_s"], ["apalis, one job a worker", "SYNC=full BATCH=10 apalis drain 20000 10", "jobs_per_s"], 3.0),
    ("Drain, 10 workers", ["drain 20000 10", "per_s"], ["honker, one job a worker", "SYNC=full honker drain 20000 10", "jobs_per_s"], 3.0),
    ("Drain, 64 workers", ["drain 20000 64", "per_s"], ["Quartz", "quartz sqlite drain 10000 64", "firings_per_s"], 60.0),
    ("Drain, 64 workers", ["drain 20000 64", "per_s"], ["apalis, 5,000 ahead", "SYNC=full apalis drain 20000 64", "jobs_per_s"], 2.0),
    ("Drain, 64 workers", ["drain 20000 64", "per_s"], ["honker, one job a worker", "SYNC=full honker drain 20000 64", "jobs_per_s"], 2.0),
    ("Drain, 64 workers", ["drain 20000 64", "per_s"], ["effectum, not durable", "MIN=1 effectum drain 20000 64", "jobs_per_s"], 2.0),
    ("Repeating, 10 workers", ["repeating 1000 10", "per_s"], ["Quartz", "quartz sqlite recurring 1000 10", "firings_per_s"], 25.0),
    ("Repeating, 64 workers", ["repeating 1000 64", "per_s"], ["Quartz", "quartz sqlite recurring 1000 64", "firings_per_s"], 40.0),
    ("Drain, relaxed, 10 workers", ["drain-relaxed 20000 10", "per_s"], ["effectum, not durable", "MIN=1 effectum drain 20000 10", "jobs_per_s"], 2.0),
    ("Drain, relaxed, 64 workers", ["drain-relaxed 20000 64", "per_s"], ["effectum, not durable", "MIN=1 effectum drain 20000 64", "jobs_per_s"], 2.0),
    ("Drain, 1,024 async", ["drain-async 20000 1024", "per_s"], ["honker, 5,000 ahead", "SYNC=full BATCH=5000 honker drain 20000 64", "jobs_per_s"], 1.0),
    ("Lateness p50, ms", ["lateness 2000 10", "p50_ms"], ["Quartz", "quartz sqlite lateness 2000 10", "p50_ms"], 2.0),
    ("Lateness p99, ms", ["lateness 2000 10", "p99_ms"], ["Quartz", "quartz sqlite lateness 2000 10", "p99_ms"], 2.0),
    ("Schedule, one caller", ["schedule 2000 16", "single_per_s"], ["Quartz", "quartz sqlite schedule 2000 10", "single_per_s"], 1.5),
    ("Schedule, 16 callers", ["schedule 2000 16", "together_per_s"], ["Quartz, one caller", "quartz sqlite schedule 2000 10", "single_per_s"], 8.0),
    ("Schedule, bulk", ["schedule 2000 16", "bulk_per_s"], ["Quartz", "quartz sqlite schedule 2000 10", "bulk_per_s"], 10.0),
    ("Pause 10,000, ms", ["pause 10000 10", "pause_ms"], ["Quartz", "quartz sqlite pause-group 10000 10", "pause_ms"], 5.0),
    ("Resume 10,000, ms", ["pause 10000 10", "resume_ms"], ["Quartz", "quartz sqlite pause-group 10000 10", "resume_ms"], 5.0),
];

/// The rows that are run in place of those above when a PostgreSQL database is named.
#[rustfmt::skip]
const POSTGRES_ROWS: &[Row] = &[
    ("Drain, 10 workers", ["drain 20000 10", "per_s"], ["Quartz", "quartz postgres drain 10000 10", "firings_per_s"], 15.0),
    ("Drain, 64 workers", ["drain 20000 64", "per_s"], ["Quartz", "quartz postgres drain 10000 64", "firings_per_s"], 30.0),
];

pub fn compare(arguments: &[String]) -> Outcome<()> {
    let rounds: usize = arguments.first().map_or(Ok(3), |text| text.parse())?;
    let word = arguments.get(1).map_or("", String::as_str);
    let rows = if std::env::var_os(crate::rig::URL).is_some() { POSTGRES_ROWS } else { ROWS };
    let mut results: HashMap<&str, Vec<Value>> = HashMap::new();
    println!(
        "| Workload | Quartzite | Peer | Peer's figure | Ratio | Target |\n|---|--:|---|--:|--:|--:|"
    );
    for &(title, [ours, our_field], [peer, theirs, their_field], target) in
        rows.iter().filter(|row| row.0.contains(word))
    {
        for _ in 0..rounds {
            for command in [ours, theirs] {
                let found = results.entry(command).or_default();
                if found.len() < rounds {
                    found.push(run(command)?);
                }
            }
        }
        let (ours, theirs) =
            (median(&results[ours], our_field)?, median(&results[theirs], their_field)?);
        let (ratio, decimals) =
            if our_field.ends_with("_ms") { (theirs / ours, 2) } else { (ours / theirs, 0) };
        let missed = if ratio < target { ", missed" } else { "" };
        println!(
            "| {title} | {ours:.decimals$} | {peer} | {theirs:.decimals$} | {ratio:.1} | {target}{missed} |"
        );
    }
    Ok(())
}

fn median(results: &[Value], field: &str) -> Outcome<f64> {
    let read = |line: &Value| {
        line.get("result").unwrap_or(line)[field]
            .as_f64()
            .ok_or_else(|| format!("no {field} in {line}"))
    };
    let mut numbers = results.iter().map(read).collect::<Result<Vec<_>, _>>()?;
    numbers.sort_by(f64::total_cmp);
    Ok(*numbers.get(numbers.len() / 2).ok_or("there must be at least one round")?)
}

fn run(line: &str) -> Outcome<Value> {
    let (settings, words): (Vec<&str>, Vec<&str>) =
        line.split(' ').partition(|word| word.contains('='));
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (program, arguments) = match words[0] {
        "quartz" => (root.join("benches/peers/quartz/run"), &words[1..]),
        peer @ ("apalis" | "effectum" | "honker") => {
            let target = root.join("target/peers");
            let manifest = root.join(format!("benches/peers/rust/{peer}/Cargo.toml"));
            let mut build = Command::new(env!("CARGO"));
            build
                .args(["build", "--quiet", "--release", "--manifest-path"])
                .arg(manifest)
                .arg("--target-dir")
                .arg(&target);
            if !build.status()?.success() {
                return Err(format!("cannot build {peer}").into());
            }
            (target.join(format!("release/{peer}-bench")), &words[1..])
        }
        _ => (std::env::current_exe()?, &words[..]),
    };
    let settings = settings.iter().filter_map(|setting| setting.split_once('='));
    let output =
        Command::new(program).args(arguments).envs(settings).stderr(Stdio::inherit()).output()?;
    serde_json::from_slice(&output.stdout).map_err(|_| format!("`{line}` gave no result").into())
}
