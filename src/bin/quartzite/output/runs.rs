//! How `history` and `show` print runs: as the rows of a table, or one run in full.

use chrono::{DateTime, Utc};
use quartzite::{Key, RunInfo, Zone};

use super::table::{Cell, Column, Fit};
use super::{BOLD, Out, outcome_style, words};
use crate::failure::Result;

pub const RUN_COLUMNS: &[Column] = &[
    ("RUN", Fit::Keep),
    ("NAME", Fit::Cut),
    ("OUTCOME", Fit::Keep),
    ("WHEN", Fit::Keep),
    ("TOOK", Fit::Drop),
    ("TIME", Fit::Drop),
    ("QUEUE", Fit::Drop),
    ("DETAIL", Fit::Cut),
];

/// One row for each run, with a cell for each of [`RUN_COLUMNS`].
pub fn run_rows(runs: &[RunInfo], zone: &Zone, now: DateTime<Utc>) -> Vec<Vec<Cell>> {
    let row = |run: &RunInfo| {
        let time = run.started_time.unwrap_or(run.due_time);
        vec![
            Cell::new(run.run_id),
            Cell::new(words::run_name(run)),
            Cell::styled(run.outcome, outcome_style(run.outcome)),
            Cell::new(words::relative(time, now)),
            Cell::optional(words::took(run, now)),
            Cell::new(words::clock(time, zone)),
            Cell::new(words::named_queue(&run.queue).unwrap_or_default()),
            Cell::new(words::run_summary(run)),
        ]
    };
    runs.iter().map(row).collect()
}

pub fn print_run(run: &RunInfo, zone: &Zone, now: DateTime<Utc>, out: &mut Out) -> Result {
    let moment = |time| words::moment(time, zone, now);
    out.styled(BOLD, format_args!("Run {}", run.run_id))?;
    out.styled_field("Outcome", outcome_style(run.outcome), run.outcome)?;
    out.fields([
        ("Trigger", run.trigger.as_ref().map(Key::to_string)),
        ("Job", Some(run.job.to_string())),
        ("Queue", words::named_queue(&run.queue)),
        ("Firing", Some(format!("{}, attempt {}", run.firing_id, run.attempt))),
        ("Shard", (run.shards > 1).then(|| format!("{} of {}", run.shard, run.shards))),
        ("Scheduled", Some(moment(run.scheduled_time))),
        ("Due", (run.due_time != run.scheduled_time).then(|| moment(run.due_time))),
        ("Started", run.started_time.map(moment)),
        ("Took", words::took(run, now)),
        ("Instance", run.instance.clone()),
    ])?;
    for (label, text) in [("Error", &run.error), ("Output", &run.output)] {
        if let Some(text) = text {
            out.field(label, "")?;
            out.block(text)?;
        }
    }
    Ok(())
}
