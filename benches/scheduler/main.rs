//! The scheduler's benchmarks, through the public API and with the default settings.
//!
//! `cargo bench --bench scheduler -- WORKLOAD [N] [WORKERS]` prints one JSON line. With no
//! arguments it runs the quick ones, and `compare` runs them in turn with the peers'.
//! `chores [CASE] [N]` prints a line for each of its cases.

#[cfg(feature = "tokio")]
mod asynchronous;
mod calls;
mod chores;
mod compare;
mod latency;
mod queues;
mod rig;
mod scale;
mod soak;
mod throughput;

use serde_json::{Value, json};

use self::rig::{Outcome, Size};

struct Workload {
    name: &'static str,
    run: fn(Size) -> Outcome<Value>,
    size: Size,
    /// Whether it is run when none is named.
    quick: bool,
}

const fn quick(
    name: &'static str,
    run: fn(Size) -> Outcome<Value>,
    n: usize,
    workers: usize,
) -> Workload {
    Workload { name, run, size: Size { n, workers }, quick: true }
}

const fn slow(
    name: &'static str,
    run: fn(Size) -> Outcome<Value>,
    n: usize,
    workers: usize,
) -> Workload {
    Workload { quick: false, ..quick(name, run, n, workers) }
}

const WORKLOADS: &[Workload] = &[
    quick("drain", throughput::drain, 20_000, 10),
    quick("drain-relaxed", throughput::drain_relaxed, 20_000, 10),
    quick("drain-scattered", throughput::drain_scattered, 20_000, 10),
    quick("repeating", throughput::repeating, 1000, 10),
    quick("shards", throughput::shards, 10_000, 10),
    #[cfg(feature = "tokio")]
    quick("drain-async", asynchronous::drain, 20_000, 1024),
    #[cfg(feature = "tokio")]
    quick("sleep-async", asynchronous::sleep, 5000, 5000),
    quick("schedule", calls::schedule, 2000, 16),
    quick("enqueue", queues::enqueue, 20_000, 10),
    quick("pause", calls::pause, 10_000, 10),
    quick("interrupt", latency::interrupt, 50, 10),
    slow("lateness", latency::lateness, 2000, 10),
    slow("outside", latency::outside, 300, 10),
    slow("mix", latency::mix, 2000, 32),
    slow("idle", scale::idle, 1_000_000, 10),
    slow("per-job", scale::per_job, 100_000, 10),
    slow("bystanders", scale::bystanders, 100_000, 10),
    slow("behind-runs", queues::behind_runs, 1_000_000, 10),
    slow("behind-triggers", queues::behind_triggers, 1_000_000, 10),
    slow("many-queues", queues::many_queues, 10_000, 10),
    slow("instances", throughput::instances, 2000, 10),
    slow("soak", soak::soak, 600, 10),
];

fn main() -> Outcome<()> {
    let arguments: Vec<String> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    let Some((name, rest)) = arguments.split_first() else {
        return WORKLOADS
            .iter()
            .filter(|workload| workload.quick)
            .try_for_each(|workload| report(workload, workload.size));
    };
    match (name.as_str(), WORKLOADS.iter().find(|workload| workload.name == name)) {
        ("compare", _) => compare::compare(rest),
        ("chores", _) => chores::run(rest),
        (chores::CHILD, _) => chores::child(rest),
        (chores::REMOVER, _) => chores::remover(rest),
        (scale::IDLE_CHILD, _) => scale::idle_child(rest),
        (_, Some(workload)) => {
            let number =
                |index: usize, default| rest.get(index).map_or(Ok(default), |text| text.parse());
            report(
                workload,
                Size { n: number(0, workload.size.n)?, workers: number(1, workload.size.workers)? },
            )
        }
        (_, None) => {
            let names: Vec<_> = WORKLOADS.iter().map(|workload| workload.name).collect();
            Err(format!("no workload {name}; there are: compare, chores, {}", names.join(", "))
                .into())
        }
    }
}

fn report(workload: &Workload, size: Size) -> Outcome<()> {
    let result = (workload.run)(size)?;
    println!(
        "{}",
        json!({ "workload": workload.name, "n": size.n, "workers": size.workers, "result": result })
    );
    Ok(())
}
