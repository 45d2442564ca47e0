//! The rows of standing pauses, and the statements that pause and resume many triggers at once.

use super::cells::Cells;
use super::portable::{Param, Portable, args};
use crate::Result;
use crate::clock::instant;
use crate::model::{Key, PauseInfo, Resume, Scope};

/// The reason, author and times of a pause.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Terms {
    pub reason: Option<String>,
    pub by: Option<String>,
    pub since: Option<i64>,
    pub until: Option<i64>,
}

impl Terms {
    /// Reads `reason`, `paused_by`, `paused_time` and `until_time`.
    pub(super) fn read(cells: &mut Cells<'_>) -> Self {
        Self {
            reason: cells.optional_string(),
            by: cells.optional_string(),
            since: cells.optional_int(),
            until: cells.optional_int(),
        }
    }

    pub(crate) fn has_ended(&self, now: i64) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    pub(crate) fn info(self, scope: Scope) -> PauseInfo {
        PauseInfo {
            scope,
            reason: self.reason,
            paused_by: self.by,
            paused_time: self.since.map(instant),
            until_time: self.until.map(instant),
        }
    }
}

/// A standing pause.
#[derive(Clone, Debug)]
pub(crate) struct PauseRow {
    pub id: i64,
    pub scope: Scope,
    pub terms: Terms,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum PickPauses<'a> {
    First {
        limit: usize,
    },
    Of(&'a [Scope]),
    /// Those that cover a paused trigger in this scope.
    OverTriggersIn(&'a Scope),
    OfJobsIn {
        group: &'a str,
    },
    EndedBy {
        time: i64,
        limit: usize,
    },
}

/// Keeps a change to the standing pauses and a transaction that goes by them from passing each other.
pub(crate) trait PauseLock {
    /// For a transaction that enters or removes one.
    fn lock_pauses(&mut self) -> Result<()> {
        Ok(())
    }

    /// Waits for such a transaction, and makes the next wait for this one.
    fn share_pauses(&mut self) -> Result<()> {
        Ok(())
    }

    /// Like `share_pauses`, but returns false in place of waiting.
    fn try_share_pauses(&mut self) -> Result<bool> {
        Ok(true)
    }

    /// False if the driver knows, at no cost, that there was none when this transaction began.
    fn may_have_pauses(&self) -> bool {
        true
    }
}

/// Statements on pauses.
pub(crate) trait Pauses {
    /// Those whose end has come are among them until they are deleted.
    fn standing_pauses(&mut self, pick: PickPauses<'_>) -> Result<Vec<PauseRow>>;

    /// Stores a standing pause under a new id, in place of any of the same scope.
    fn put_standing_pause(&mut self, scope: &Scope, terms: &Terms) -> Result<()>;

    fn delete_standing_pause(&mut self, id: i64) -> Result<()>;

    /// Gives the scope's unfinished triggers an inherited pause. Returns how many were not paused before.
    fn pause_triggers(&mut self, scope: &Scope) -> Result<usize>;

    /// Gives a trigger a pause of its own, or new terms for the one that it has.
    fn put_own_pause(&mut self, id: i64, terms: &Terms) -> Result<()>;

    /// The triggers in a scope that have a pause of their own.
    fn own_pauses(&mut self, scope: &Scope, limit: usize) -> Result<Vec<(Key, Terms)>>;

    /// Takes those away. The triggers stay paused until `resume_triggers`. One that may have finished is
    /// marked for a check, since a standing pause does not hold it.
    fn lift_own_pauses(&mut self, scope: &Scope) -> Result<()>;

    /// Lets the scope's triggers, finished ones too, through every standing pause that there is now.
    fn let_through(&mut self, scope: &Scope) -> Result<()>;

    /// Resumes the scope's triggers that no pause covers any more, and marks for a check any that
    /// may belong in another state than `WAITING`. Returns how many it resumed.
    fn resume_triggers(&mut self, resume: &Resume, now: i64) -> Result<usize>;

    /// How many of the scope's triggers are paused, and how many were resumed at `now` with a time to fire.
    fn count_paused_and_due(&mut self, scope: &Scope, now: i64) -> Result<(usize, usize)>;

    /// The ids of triggers in a scope that an edit which is still being carried out may pause, resume, end or revive.
    fn lagging_triggers(&mut self, scope: &Scope, limit: usize) -> Result<Vec<i64>>;

    /// The earliest end of any pause.
    fn next_pause_end(&mut self) -> Result<Option<i64>>;
}

const SELECT: &str = "SELECT pause_id, scope, job_group, coalesce(job_name, name), reason, paused_by, paused_time, until_time FROM quartzite_pauses";
/// Looking up this many keys, or fewer and then `NULL`s, is one statement.
const KEYS_AT_ONCE: usize = 64;
/// Spelt so that no index on the state is preferred to the scope's.
const IS_PAUSED: &str = "trigger_state LIKE 'PAUSED%'";

/// A row whose scope cannot be read pauses everything, which is the safe way to be wrong.
fn pause_row(mut cells: Cells<'_>) -> PauseRow {
    let (id, kind, group, name) = (cells.int(), cells.text(), cells.text(), cells.string());
    let scope = Scope::from_parts(&kind.trim().to_lowercase(), &group, name).unwrap_or(Scope::All);
    PauseRow { id, scope, terms: Terms::read(&mut cells) }
}

/// The condition that picks a scope's triggers, and `given` followed by the parameters that it needs.
fn in_scope<'a>(scope: &'a Scope, given: &[Param<'a>]) -> (String, Vec<Param<'a>>) {
    let (first, second) = (given.len() + 1, given.len() + 2);
    let condition = match scope {
        Scope::Trigger(_) => format!("trigger_group = ${first} AND trigger_name = ${second}"),
        Scope::Job(_) => format!("job_group = ${first} AND job_name = ${second}"),
        Scope::TriggerGroup(_) => format!("trigger_group = ${first}"),
        Scope::JobGroup(_) => format!("job_group = ${first}"),
        Scope::Queue(_) => format!("run_queue = ${first}"),
        Scope::All => "1 = 1".to_owned(),
    };
    let (_, group, name) = scope.parts();
    (
        condition,
        given.iter().copied().chain(group.into_iter().chain(name).map(Param::from)).collect(),
    )
}

impl<T: Portable> Pauses for T {
    fn standing_pauses(&mut self, pick: PickPauses<'_>) -> Result<Vec<PauseRow>> {
        match pick {
            PickPauses::First { limit } => self.select(
                &format!("{SELECT} ORDER BY pause_key LIMIT $1"),
                args![limit],
                pause_row,
            ),
            PickPauses::Of(scopes) => {
                let places: Vec<String> =
                    (1..=KEYS_AT_ONCE).map(|place| format!("${place}")).collect();
                let sql = format!("{SELECT} WHERE pause_key IN ({})", places.join(", "));
                let mut found = Vec::new();
                for scopes in scopes.chunks(KEYS_AT_ONCE) {
                    let keys: Vec<String> = scopes.iter().map(Scope::pause_key).collect();
                    let key = |place| Param::Text(keys.get(place).map(String::as_str));
                    found.extend(self.select(
                        &sql,
                        &std::array::from_fn::<_, KEYS_AT_ONCE, _>(key),
                        pause_row,
                    )?);
                }
                Ok(found)
            }
            PickPauses::OverTriggersIn(scope) => {
                let (condition, params) = in_scope(scope, &[]);
                let sql = format!(
                    "{SELECT} WHERE pause_id IN (
                         SELECT pause_id FROM quartzite_pauses_over
                         WHERE trigger_id IN (SELECT trigger_id FROM quartzite_triggers WHERE {condition} AND {IS_PAUSED}))"
                );
                self.select(&sql, &params, pause_row)
            }
            PickPauses::OfJobsIn { group } => {
                self.select(&format!("{SELECT} WHERE job_group = $1"), args![group], pause_row)
            }
            PickPauses::EndedBy { time, limit } => {
                let sql = format!(
                    "{SELECT} WHERE until_time <= $1 ORDER BY until_time LIMIT $2 /*SKIP LOCKED*/"
                );
                self.select(&sql, args![time, limit], pause_row)
            }
        }
    }

    fn put_standing_pause(&mut self, scope: &Scope, terms: &Terms) -> Result<()> {
        self.announce();
        let (key, (kind, _, name)) = (scope.pause_key(), scope.parts());
        let job = if let Scope::Job(job) = scope { Some(job) } else { None };
        let job_name = job.map(Key::to_string);
        self.submit("DELETE FROM quartzite_pauses WHERE pause_key = $1", args![key.as_str()])?;
        self.submit(
            "INSERT INTO quartzite_pauses (scope, name, pause_key, job_group, job_name, reason, paused_by, paused_time, until_time)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            args![kind, job_name.as_deref().or(name), key.as_str(), job.map(Key::group), job.map(Key::name),
                  terms.reason.as_deref(), terms.by.as_deref(), terms.since, terms.until],
        )
    }

    fn delete_standing_pause(&mut self, id: i64) -> Result<()> {
        self.announce();
        self.submit("DELETE FROM quartzite_pauses WHERE pause_id = $1", args![id])
    }

    fn pause_triggers(&mut self, scope: &Scope) -> Result<usize> {
        let (condition, params) = in_scope(scope, &[]);
        let sql = format!(
            "UPDATE quartzite_triggers
             SET revision = revision + 1, pause_is_inherited = 1,
                 trigger_state = CASE trigger_state WHEN 'BLOCKED' THEN 'PAUSED_BLOCKED' ELSE 'PAUSED' END
             WHERE {condition} AND trigger_state <> 'PAUSED' AND trigger_state <> 'PAUSED_BLOCKED'
               AND (trigger_state <> 'COMPLETE' OR edit <> 'check' OR next_fire_time IS NOT NULL)"
        );
        self.change(&sql, &params)
    }

    fn put_own_pause(&mut self, id: i64, terms: &Terms) -> Result<()> {
        self.announce();
        self.submit(
            "UPDATE quartzite_triggers
             SET revision = revision + 1, pause_is_inherited = 0, reason = $2, paused_by = $3, paused_time = $4, until_time = $5,
                 trigger_state = CASE WHEN trigger_state IN ('BLOCKED', 'PAUSED_BLOCKED') THEN 'PAUSED_BLOCKED' ELSE 'PAUSED' END
             WHERE trigger_id = $1",
            args![id, terms.reason.as_deref(), terms.by.as_deref(), terms.since, terms.until],
        )
    }

    fn own_pauses(&mut self, scope: &Scope, limit: usize) -> Result<Vec<(Key, Terms)>> {
        let (condition, params) = in_scope(scope, args![limit]);
        // With no narrower index, the one on the state spares reading every trigger.
        let is_paused = match scope {
            Scope::All => {
                "trigger_state <> 'WAITING' AND trigger_state IN ('PAUSED', 'PAUSED_BLOCKED')"
            }
            _ => IS_PAUSED,
        };
        let sql = format!(
            "SELECT trigger_group, trigger_name, reason, paused_by, paused_time, until_time FROM quartzite_triggers
             WHERE {condition} AND {is_paused} AND pause_is_inherited = 0 LIMIT $1"
        );
        self.select(&sql, &params, |mut cells| (cells.key(), Terms::read(&mut cells)))
    }

    fn lift_own_pauses(&mut self, scope: &Scope) -> Result<()> {
        let (condition, params) = in_scope(scope, &[]);
        let sql = format!(
            "UPDATE quartzite_triggers
             SET revision = revision + 1, pause_is_inherited = 1, reason = NULL, paused_by = NULL, paused_time = NULL, until_time = NULL,
                 edit = coalesce(edit, CASE WHEN next_fire_time IS NULL THEN 'check' END)
             WHERE {condition} AND {IS_PAUSED} AND pause_is_inherited = 0"
        );
        self.submit(&sql, &params)
    }

    fn let_through(&mut self, scope: &Scope) -> Result<()> {
        let (condition, params) = in_scope(scope, &[]);
        // A row's copy of its job's queue can lag. Catching up later would count as a move, and undo this.
        let sql = format!(
            "UPDATE quartzite_triggers
             SET revision = revision + 1, let_through = (SELECT max(pause_id) FROM quartzite_pauses),
                 run_queue = coalesce(queue, (SELECT j.queue FROM quartzite_jobs j
                                              WHERE j.job_group = quartzite_triggers.job_group AND j.job_name = quartzite_triggers.job_name), 'default')
             WHERE {condition} AND EXISTS (SELECT 1 FROM quartzite_pauses)
               AND EXISTS (SELECT 1 FROM quartzite_pauses_over p WHERE p.trigger_id = quartzite_triggers.trigger_id)"
        );
        self.submit(&sql, &params)
    }

    fn resume_triggers(&mut self, resume: &Resume, now: i64) -> Result<usize> {
        self.announce();
        let (condition, params) = in_scope(&resume.scope, args![now, resume.skip_missed]);
        let sql = format!(
            "UPDATE quartzite_triggers
             SET revision = revision + 1, trigger_state = 'WAITING', pause_is_inherited = 0,
                 resumed_time = CASE WHEN next_fire_time <= $1 OR edit IS NOT NULL THEN $1 END, skips_missed = CAST($2 AS BIGINT),
                 edit = coalesce(edit, CASE WHEN next_fire_time IS NULL OR error IS NOT NULL OR serial_job IS NOT NULL THEN 'check' END)
             WHERE {condition} AND pause_is_inherited = 1 AND {IS_PAUSED}
               AND (NOT EXISTS (SELECT 1 FROM quartzite_pauses)
                    OR NOT EXISTS (SELECT 1 FROM quartzite_pauses_over p WHERE p.trigger_id = quartzite_triggers.trigger_id))"
        );
        self.change(&sql, &params)
    }

    fn count_paused_and_due(&mut self, scope: &Scope, now: i64) -> Result<(usize, usize)> {
        let (condition, params) = in_scope(scope, args![now]);
        let sql = format!(
            "SELECT count(CASE WHEN {IS_PAUSED} THEN 1 END),
                    count(CASE WHEN resumed_time = $1 AND next_fire_time <= $1 AND NOT {IS_PAUSED}
                                    AND skips_missed = 0 AND misfire_policy <> 'skip' AND error IS NULL THEN 1 END)
             FROM quartzite_triggers WHERE {condition}"
        );
        Ok(self
            .select(&sql, &params, |mut cells| (cells.number(), cells.number()))?
            .pop()
            .unwrap_or_default())
    }

    fn lagging_triggers(&mut self, scope: &Scope, limit: usize) -> Result<Vec<i64>> {
        let any = "SELECT 1 WHERE EXISTS (SELECT 1 FROM quartzite_follow_ups)
                      OR EXISTS (SELECT 1 FROM quartzite_triggers WHERE edit IS NOT NULL)";
        if self.select_int(any, &[])?.is_none() {
            return Ok(Vec::new());
        }
        let (condition, params) = in_scope(scope, args![limit]);
        let sql = format!(
            "SELECT trigger_id FROM quartzite_triggers
             WHERE {condition} AND (edit IS NOT NULL OR calendar_name IS NOT NULL OR {IS_PAUSED}
                                    OR (next_fire_time IS NULL AND trigger_state <> 'COMPLETE'))
             LIMIT $1"
        );
        let mut ids = self.select(&sql, &params, |mut cells| cells.int())?;
        ids.sort_unstable();
        Ok(ids)
    }

    fn next_pause_end(&mut self) -> Result<Option<i64>> {
        let sql = "SELECT min(until_time) FROM (
                       SELECT min(until_time) AS until_time FROM quartzite_pauses WHERE until_time IS NOT NULL
                       UNION ALL SELECT min(until_time) FROM quartzite_triggers WHERE until_time IS NOT NULL) ends";
        self.select_int(sql, &[])
    }
}
