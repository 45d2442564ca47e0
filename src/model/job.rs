//! A job: the handler to run, its data and its options.

use std::time::Duration;

use serde::Serialize;

use super::Key;
use super::keyword::keyword;
use super::limits::{self, Checked};
use super::queue::queue_name;
use crate::Result;
use crate::clock::millis;

const LONGEST_BACK_OFF_MS: i64 = 3_600_000;

keyword! {
    /// Which firings of a job may run at the same time. One firing's shards always may.
    #[derive(Default)]
    pub enum Concurrency as "concurrency" {
        /// Any of them.
        Allow = "allow",
        /// A trigger never overlaps itself; different triggers of the job may overlap.
        #[default]
        PerTrigger = "per_trigger",
        /// One firing of the job at a time, as with Quartz's `@DisallowConcurrentExecution`.
        PerJob = "per_job",
    }
}

keyword! {
    /// What happens to a firing that comes due while [`Concurrency`] forbids it.
    #[derive(Default)]
    pub enum WhenBusy as "when_busy" {
        /// It starts when the old run has ended.
        #[default]
        Wait = "wait",
        /// It is dropped. A stretch of dropped firings leaves one `SKIPPED` run.
        Skip = "skip",
        /// The old run is interrupted, and the firing starts when that has ended.
        Replace = "replace",
    }
}

/// A row of `quartzite_jobs`: it names a handler and holds data and options.
///
/// Each option is a public field, and has a method that sets it.
///
/// ```
/// use std::time::Duration;
/// use quartzite::{Concurrency, Job};
///
/// let job = Job::new("invoices")
///     .handler("export")
///     .data(&serde_json::json!({ "table": "invoices" }))?
///     .concurrency(Concurrency::PerJob)
///     .max_retries(3)
///     .timeout(Duration::from_secs(600))
///     .on_failure("page-the-operator");
/// assert_eq!(job.max_retries, 3);
/// # quartzite::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize)]
#[must_use]
#[non_exhaustive]
// Its JSON is also stored, as what was last declared: a renamed field would count as changed.
pub struct Job {
    /// Its group and name.
    pub key: Key,
    /// The name of the handler that runs it. Default: the job's name.
    pub handler: String,
    /// JSON text for the handler, up to 1 MiB. The scheduler never changes it.
    #[serde(serialize_with = "super::embed_json")]
    pub data: Option<String>,
    /// A note for people.
    pub description: Option<String>,
    /// Which of its firings may overlap. Default: [`Concurrency::PerTrigger`].
    pub concurrency: Concurrency,
    /// What happens to a firing that may not overlap. Default: [`WhenBusy::Wait`].
    pub when_busy: WhenBusy,
    /// Whether a run that a crash or a shutdown cut off runs again. Default: true.
    pub recover: bool,
    /// How often a run that failed or timed out is tried again. Default: 0.
    pub max_retries: u32,
    /// The wait before the first retry. It doubles for each later one, up to an hour, and up to a
    /// quarter is added at random. Default: one second.
    #[serde(rename = "retry_delay_ms", serialize_with = "as_millis")]
    pub retry_delay: Duration,
    /// How long a run may take before it is interrupted. Default: no limit.
    #[serde(rename = "timeout_ms", serialize_with = "as_optional_millis")]
    pub timeout: Option<Duration>,
    /// How many runs each firing has, 1 to 10,000. Default: 1.
    pub shards: u32,
    /// A parameter for some or all shards, such as `0=Beijing,1=Shanghai`.
    pub shard_parameters: Option<String>,
    /// The jobs to fire when every shard of a firing has succeeded.
    pub on_success: Vec<Key>,
    /// The jobs to fire when a firing has failed for good: out of retries, or lost.
    pub on_failure: Vec<Key>,
    /// The [queue](crate::Queue) of its runs, unless their trigger or their enqueue names one. Default: `default`.
    pub queue: Option<String>,
    /// The priority of its runs that have no trigger, unless their enqueue gives one. Default: 5.
    pub priority: i32,
}

fn as_millis<S: serde::Serializer>(duration: &Duration, out: S) -> Result<S::Ok, S::Error> {
    millis(*duration).serialize(out)
}

fn as_optional_millis<S: serde::Serializer>(
    duration: &Option<Duration>,
    out: S,
) -> Result<S::Ok, S::Error> {
    duration.map(millis).serialize(out)
}

impl Job {
    /// A job with default options, run by the handler of the same name.
    pub fn new(key: impl Into<Key>) -> Self {
        let key = key.into();
        Self {
            handler: key.name().to_owned(),
            key,
            data: None,
            description: None,
            concurrency: Concurrency::default(),
            when_busy: WhenBusy::default(),
            recover: true,
            max_retries: 0,
            retry_delay: Duration::from_secs(1),
            timeout: None,
            shards: 1,
            shard_parameters: None,
            on_success: Vec::new(),
            on_failure: Vec::new(),
            queue: None,
            priority: limits::DEFAULT_PRIORITY,
        }
    }

    /// Names the handler that runs it.
    pub fn handler(self, name: impl AsRef<str>) -> Self {
        Self { handler: name.as_ref().trim_matches(' ').to_owned(), ..self }
    }

    /// Sets the data that the handler reads with [`Run::data`](crate::Run::data).
    ///
    /// # Errors
    /// If `data` cannot be written as JSON.
    pub fn data(self, data: &impl Serialize) -> Result<Self> {
        Ok(Self { data: Some(super::to_json(format_args!("job {}", self.key), data)?), ..self })
    }

    /// Sets a note for people.
    pub fn description(self, text: impl Into<String>) -> Self {
        Self { description: Some(text.into()).filter(|text| !text.is_empty()), ..self }
    }

    /// Sets which of its firings may overlap.
    pub fn concurrency(self, concurrency: Concurrency) -> Self {
        Self { concurrency, ..self }
    }

    /// Sets what happens to a firing that may not overlap.
    pub fn when_busy(self, when_busy: WhenBusy) -> Self {
        Self { when_busy, ..self }
    }

    /// Opts out of recovery: a run that a crash or a shutdown cut off does not run again.
    pub fn without_recovery(self) -> Self {
        Self { recover: false, ..self }
    }

    /// Sets how often a run that failed or timed out is tried again.
    pub fn max_retries(self, max_retries: u32) -> Self {
        Self { max_retries, ..self }
    }

    /// Sets the wait before the first retry.
    pub fn retry_delay(self, retry_delay: Duration) -> Self {
        Self { retry_delay, ..self }
    }

    /// Sets how long a run may take before it is interrupted.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Sets how many runs each firing has.
    pub fn shards(self, shards: u32) -> Self {
        Self { shards, ..self }
    }

    /// Gives shards a parameter each, as in `0=Beijing,1=Shanghai`.
    pub fn shard_parameters(self, text: impl Into<String>) -> Self {
        Self { shard_parameters: Some(text.into()).filter(|text| !text.is_empty()), ..self }
    }

    /// Sets the queue of its runs.
    pub fn queue(self, name: impl AsRef<str>) -> Self {
        Self { queue: queue_name(name.as_ref()), ..self }
    }

    /// Sets the priority of its runs that have no trigger.
    pub fn priority(self, priority: i32) -> Self {
        Self { priority, ..self }
    }

    /// Adds a job to fire when a firing has succeeded. `"billing.publish"` is the job of that very
    /// name if there is one, and otherwise `publish` in the group `billing`.
    pub fn on_success(mut self, job: impl Into<Key>) -> Self {
        self.on_success.push(job.into());
        self
    }

    /// Adds a job to fire when a firing has failed for good.
    pub fn on_failure(mut self, job: impl Into<Key>) -> Self {
        self.on_failure.push(job.into());
        self
    }

    /// Whether storing `other` in its place would change nothing.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let lengths = |job: &Self| (millis(job.retry_delay), job.timeout.map(millis));
        let Self { retry_delay, timeout, .. } = *self;
        self == other
            || (lengths(self) == lengths(other)
                && super::json::same_data(self.data.as_deref(), other.data.as_deref())
                && *self == Self { retry_delay, timeout, data: self.data.clone(), ..other.clone() })
    }

    /// Every job that this one can fire.
    pub(crate) fn chained(&self) -> impl Iterator<Item = &Key> {
        self.on_success.iter().chain(&self.on_failure)
    }

    /// Checks everything that can be checked without the store.
    pub(crate) fn check(&self) -> Checked {
        limits::key(&self.key)?;
        limits::name("handler", &self.handler)?;
        self.queue.iter().try_for_each(|queue| limits::name("queue", queue))?;
        limits::json("job_data", self.data.as_deref())?;
        limits::text("description", self.description.as_deref().unwrap_or_default())?;
        if !(1..=limits::SHARDS).contains(&self.shards) {
            return Err(format!("shards is {}; it must be 1 to {}", self.shards, limits::SHARDS));
        }
        if self.timeout.is_some_and(|timeout| timeout.is_zero()) {
            return Err("the timeout is zero; leave it out for no limit".into());
        }
        for target in self.chained() {
            limits::key(target).map_err(|reason| format!("in a chained job, {reason}"))?;
            if target.group().contains(['.', ',']) || target.name().contains(',') {
                return Err(format!(
                    "cannot chain to {target}: a chained job can have no comma in its name, and no comma or dot in its group"
                ));
            }
        }
        self.parameters().map(drop)
    }

    /// Each shard's parameter, by index. Empty if the job has none.
    pub(crate) fn parameters(&self) -> Checked<Vec<Option<String>>> {
        let Some(text) = &self.shard_parameters else { return Ok(Vec::new()) };
        limits::text("shard_parameters", text)?;
        let mut parameters = vec![None; self.shards.min(limits::SHARDS) as usize];
        for item in text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()) {
            let (index, value) = item
                .split_once('=')
                .and_then(|(index, value)| Some((index.trim().parse::<usize>().ok()?, value)))
                .ok_or_else(|| format!("shard parameter {item:?} is not like 0=Beijing"))?;
            let slot = parameters.get_mut(index).ok_or_else(|| {
                format!("shard parameter {item:?} is out of range: shards is {}", self.shards)
            })?;
            if slot.replace(value.trim().to_owned()).is_some() {
                return Err(format!("shard {index} has two parameters"));
            }
        }
        Ok(parameters)
    }

    /// Milliseconds to wait after `retries` earlier retries. `jitter` is random, from 0 to 1.
    pub(crate) fn back_off(&self, retries: u32, jitter: f64) -> i64 {
        let first = millis(self.retry_delay);
        let longest = LONGEST_BACK_OFF_MS.max(first);
        let delay = first.saturating_mul(1 << retries.min(32)).min(longest);
        delay.saturating_add((delay as f64 * jitter / 4.0) as i64)
    }

    /// Reads an `on_success` or `on_failure` cell: `name` or `group.name`, with commas between.
    pub(crate) fn parse_chain(cell: &str) -> Vec<Key> {
        let items: Vec<String> = serde_json::from_str(cell)
            .unwrap_or_else(|_| cell.split(',').map(str::to_owned).collect());
        let key = |item: &str| item.split_once('.').map_or_else(|| item.into(), Key::from);
        let items = items.iter().map(|item| limits::tail(item.trim(), limits::TEXT_BYTES));
        items.filter(|item| !item.is_empty()).map(|item| key(&item)).collect()
    }

    /// The other job that a chained name with a dot can mean: the dot may be part of a name in the
    /// default group, or stand between a group and a name.
    pub(crate) fn other_reading(chained: &Key) -> Option<Key> {
        match chained.group() {
            Key::DEFAULT_GROUP => chained.name().split_once('.').map(Key::from),
            _ => Some(chained.to_string().into()),
        }
    }

    /// Writes what [`Job::parse_chain`] reads.
    pub(crate) fn chain_cell(keys: &[Key]) -> Option<String> {
        let item = |key: &Key| match key.name().contains(['.', '[']) {
            true => format!("{}.{}", key.group(), key.name()),
            false => key.to_string(),
        };
        (!keys.is_empty()).then(|| keys.iter().map(item).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn back_off_doubles_up_to_an_hour_and_jitter_only_adds() {
        let job = Job::new("j");
        assert_eq!([0, 1, 2].map(|retries| job.back_off(retries, 0.0)), [1000, 2000, 4000]);
        assert_eq!(job.back_off(u32::MAX, 0.0), 3_600_000);
        assert_eq!(job.back_off(0, 1.0), 1250);
        assert_eq!(job.retry_delay(Duration::from_secs(7200)).back_off(3, 0.0), 7_200_000);
    }

    #[test]
    fn chain_cells_round_trip_and_forgive_spacing() {
        let keys = vec![Key::from("a"), Key::from("backup.sh"), Key::new("ops", "page.v2")];
        assert_eq!(Job::parse_chain(&Job::chain_cell(&keys).unwrap()), keys);
        assert_eq!(Job::parse_chain(" a ,, ops . b "), [Key::from("a"), Key::new("ops", "b")]);
        assert_eq!(Job::parse_chain(r#"["a"]"#), [Key::from("a")]);
    }

    #[test]
    fn shard_parameters_name_what_is_wrong() {
        let job = |text| Job::new("j").shards(2).shard_parameters(text);
        assert_eq!(job(" 1 = b=c ,").parameters().unwrap(), [None, Some("b=c".into())]);
        assert!(job("Beijing").check().unwrap_err().contains("0=Beijing"));
        assert!(job("2=x").check().unwrap_err().contains("out of range"));
        assert!(job("0=x,0=y").check().unwrap_err().contains("two parameters"));
    }
}
