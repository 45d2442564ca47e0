//! An application that mounts the operations page at `/scheduler`, with sample jobs that succeed,
//! fail, time out, overlap and wait.
//!
//! ```sh
//! cargo run --example admin --features admin -- [ADDRESS [DATABASE]]
//! ```

use std::time::Duration;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use quartzite::admin::Admin;
use quartzite::{Concurrency, Job, JobError, JobResult, JobStore, Run, Scheduler, Trigger};
use serde::{Deserialize, Serialize};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let address = arguments.next().unwrap_or_else(|| "127.0.0.1:8080".into());
    let store = arguments.next().map_or_else(JobStore::in_memory, JobStore::open)?;
    let admin = Admin::from_env(store.clone())?;
    let listener = tokio::net::TcpListener::bind(address).await?;

    let scheduler =
        Scheduler::builder(store).instance_name("shop").handler("work", work).build()?;
    declare_samples(&scheduler)?;
    scheduler.start()?;

    println!("Open http://{}/scheduler", listener.local_addr()?);
    if let Some(token) = admin.generated_token() {
        println!("Sign in with {token}");
    }
    let app = Router::new()
        .route("/", get(Redirect::to("/scheduler")))
        .nest_service("/scheduler", admin.router());
    tokio::select! {
        served = axum::serve(listener, app) => served?,
        signal = tokio::signal::ctrl_c() => signal?,
    }
    scheduler.shutdown_async().await;
    Ok(())
}

/// A job's data: how the sample handler behaves.
#[derive(Serialize, Deserialize)]
struct Work {
    items: String,
    longest_ms: u64,
    failure_rate: f64,
}

fn work(run: &Run) -> JobResult {
    let Work { items, longest_ms, failure_rate } = run.data()?;
    let count = fastrand::u32(20..900);
    let place = run.shard_parameter().map(|place| format!(" in {place}")).unwrap_or_default();
    run.set_output(format!("Found {count} {items}{place}"));
    run.sleep(Duration::from_millis(fastrand::u64(longest_ms / 4..=longest_ms)))?;
    if fastrand::f64() < failure_rate {
        return Err(JobError::new(format!("upstream answered 503 after {} {items}", count / 3)));
    }
    run.set_output(format!("Processed {count} {items}{place}"));
    Ok(())
}

fn declare_samples(store: &JobStore) -> quartzite::Result<()> {
    let job = |group, name, items: &str, longest_ms, failure_rate| {
        let work = Work { items: items.into(), longest_ms, failure_rate };
        Job::new((group, name)).handler("work").data(&work)
    };
    let declare = |job: Job, schedule: &str, zone: &str| {
        let trigger = Trigger::new(&job.key, schedule)?.time_zone(zone)?;
        store.declare(job, trigger)
    };

    let receipts = job("mail", "receipts", "receipts", 600, 0.0)?;
    store.declare_job(receipts.description("Sends receipts once cards are charged"))?;
    let charge = job("billing", "charge-cards", "payments", 1500, 0.3)?
        .description("Charges the cards of orders that have shipped")
        .max_retries(2)
        .on_success(("mail", "receipts"));
    declare(charge, "every 10s", "UTC")?;
    let invoices = job("billing", "invoices", "invoices", 4000, 0.0)?;
    declare(invoices.description("Closes the month"), "0 0 18 LW * ?", "Europe/Berlin")?;
    let digest = job("mail", "digest", "digests", 3000, 0.0)?;
    declare(digest.description("The morning summary"), "30 7 * * MON-FRI", "America/New_York")?;
    let reindex = job("search", "reindex", "products", 5000, 0.1)?
        .description("Rebuilds the product index, a region to a shard")
        .shards(3)
        .shard_parameters("0=Europe,1=Americas,2=Asia")
        .max_retries(1);
    declare(reindex, "every 20s", "UTC")?;
    let thumbnails = job("media", "thumbnails", "images", 4000, 0.0)?;
    declare(thumbnails.timeout(Duration::from_secs(3)), "every 15s", "UTC")?;
    // No instance has this handler, which the overview points out.
    declare(Job::new(("media", "transcode")), "@daily", "UTC")?;

    // One job at a time for three triggers, so that they block each other.
    let stock = job("stock", "sync", "stock levels", 12_000, 0.05)?
        .description("Reads a warehouse's stock levels")
        .concurrency(Concurrency::PerJob);
    for warehouse in ["lyon", "osaka", "reno"] {
        store.declare(stock.clone(), Trigger::new(("stock", warehouse), "every 30s")?)?;
    }
    Ok(())
}
