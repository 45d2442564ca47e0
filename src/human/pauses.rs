//! The answers to a pause and a resume, which are the same from the command and over HTTP.

use serde::Serialize;

use crate::model::to_the_second;
use crate::{
    Error, JobStore, Key, Obstacle, Outcome, Pause, PauseInfo, Result, Resume, Resumed, RunQuery,
    Scope, TriggerInfo, Work,
};

/// The most pauses that the answer to a resume lists.
const PAUSES_LISTED: usize = 100;

/// What a pause did.
#[derive(Serialize)]
pub struct PauseAnswer {
    /// How many triggers were not paused before.
    pub changed: usize,
    /// The pause as it is now, merged with any earlier one. It is `None` if it has ended already.
    pub pause: Option<PauseInfo>,
    pub message: String,
}

impl PauseAnswer {
    /// Makes the pause, and says what came of it.
    pub fn of(store: &JobStore, pause: Pause) -> Result<Self> {
        let (scope, asked) = (pause.scope.clone(), pause.end);
        let earlier = pause_of(store, &scope)?;
        let changed = store.pause(pause)?;
        let pause = pause_of(store, &scope)?;
        let mut message = match changed {
            0 => format!("Paused {scope}."),
            _ => format!("Paused {}.", triggers_of(changed, &scope)),
        };
        if let Some((earlier, merged)) = earlier.as_ref().zip(pause.as_ref()) {
            message += &format!(
                " It was paused already{}, and one resume now lifts both.",
                author_and_reason(earlier)
            );
            if earlier.reason.is_some() && earlier.reason != merged.reason {
                message += " The new reason replaces that one.";
            }
            match (earlier.until_time, merged.until_time) {
                (None, _) if asked.is_some() => {
                    message += " It will not end by itself, as the first pause has no end.";
                }
                (Some(end), None) => {
                    message += &format!(
                        " It was to end at {} UTC, and now has no end.",
                        to_the_second(end)
                    );
                }
                (Some(first), Some(end)) if first == end => {
                    message +=
                        " Its end stays as it was, as a second pause never shortens the first.";
                }
                _ => {}
            }
        } else if matches!(scope, Scope::Queue(_)) {
            message += " Its enqueued runs wait too, and so does whatever is added later.";
        } else if !matches!(scope, Scope::Trigger(_)) {
            message += " Triggers that are added later start paused.";
        } else if changed == 0 {
            message += " Another pause held it already, and now it has its own too.";
        }
        Ok(Self { changed, pause, message })
    }
}

/// The pause of exactly this scope.
fn pause_of(store: &JobStore, scope: &Scope) -> Result<Option<PauseInfo>> {
    // A trigger's own pause is listed first, and otherwise the standing pauses are.
    let limit = if matches!(scope, Scope::Trigger(_)) { 1 } else { store.pauses()?.len() };
    Ok(store.pauses_in(scope, limit)?.into_iter().find(|pause| pause.scope == *scope))
}

/// Such as ` by ann@web1 (it is slow)`, to follow a word for the pause.
fn author_and_reason(pause: &PauseInfo) -> String {
    let by = pause.paused_by.iter().map(|name| format!(" by {name}"));
    by.chain(pause.reason.iter().map(|reason| format!(" ({reason})"))).collect()
}

/// Names the first few of some pauses, within a sentence.
fn named(pauses: &[PauseInfo]) -> String {
    const FEW: usize = 3;
    let name =
        |pause: &PauseInfo| format!("the pause of {}{}", pause.scope, author_and_reason(pause));
    let more = (pauses.len() > FEW).then(|| "others".to_owned());
    Vec::from_iter(pauses.iter().take(FEW).map(name).chain(more)).join(" and ")
}

/// The pauses that hold a job's newest pending runs, apart from those that are known. The pause of
/// the trigger that began a chain holds its runs, though it does not cover their jobs.
fn other_pauses_of_runs(
    store: &JobStore,
    job: &Key,
    known: &[PauseInfo],
) -> Result<Vec<PauseInfo>> {
    let mut others = Vec::new();
    for run in store.runs(&RunQuery::new().job(job).outcome(Outcome::Pending))? {
        let pauses = match store.why_not_running(&Work::Run(run.run_id)) {
            Ok(Some(Obstacle::Paused { pauses })) => pauses,
            Ok(_) | Err(Error::NotFound(_)) => continue,
            Err(error) => return Err(error),
        };
        for pause in pauses {
            if !known.contains(&pause) && !others.contains(&pause) {
                others.push(pause);
            }
        }
    }
    Ok(others)
}

/// What a resume did, and what it left paused.
#[derive(Serialize)]
pub struct ResumeAnswer {
    /// How many triggers are no longer paused.
    pub changed: usize,
    pub lifted: usize,
    pub run_at_once: usize,
    pub still_paused: usize,
    pub pauses: Vec<PauseInfo>,
    pub message: String,
}

impl ResumeAnswer {
    /// Makes the resume, and says what came of it.
    pub fn of(store: &JobStore, resume: Resume) -> Result<Self> {
        let scope = &resume.scope;
        let before = match resume.force {
            true => store.pauses_in(scope, PAUSES_LISTED)?,
            false => Vec::from_iter(pause_of(store, scope)?),
        };
        let mut resumed = store.lift(resume.clone())?;
        let standing = store.pauses()?;
        let (passed, gone): (Vec<_>, Vec<_>) =
            before.into_iter().partition(|pause| resume.force && standing.contains(&pause.scope));
        let of_runs = match scope {
            Scope::Job(job) => other_pauses_of_runs(store, job, &resumed.pauses)?,
            _ => Vec::new(),
        };
        let Resumed { lifted, triggers, .. } = resumed;
        let mut message = match (lifted, triggers) {
            (0, 0) if resumed.pauses.is_empty() => {
                format!("Nothing changed: there is no pause of {scope}.")
            }
            (0, 0) => format!("Nothing changed: there is no pause of {scope} as such."),
            (_, 0) if gone.is_empty() => format!("Lifted the pause of {scope}."),
            (_, 0) => format!("Lifted {}.", named(&gone)),
            _ if !resume.force => format!("Resumed {}.", triggers_of(triggers, scope)),
            (0, _) => format!("Resumed {} by force.", triggers_of(triggers, scope)),
            _ => format!(
                "Resumed {} by force, and lifted {}.",
                triggers_of(triggers, scope),
                count(lifted, "pause")
            ),
        };
        if triggers > 0 {
            if lifted > 0 && !gone.is_empty() {
                message += &format!(" That ends {}.", named(&gone));
            }
            if !passed.is_empty() {
                message += &format!(" It makes an exception to {}.", named(&passed));
            }
            if resume.skip_missed {
                message += " Missed times are skipped.";
            }
        }
        if !of_runs.is_empty() {
            message += &format!(" Pending runs of the job are held by {}.", named(&of_runs));
            resumed.pauses.extend(of_runs);
            resumed.pauses.truncate(PAUSES_LISTED);
        }
        Ok(Self::new(resumed, message))
    }

    /// Adds up the resumes of several triggers.
    #[cfg(feature = "admin")]
    pub(crate) fn of_selection(each: Vec<Resumed>) -> Self {
        let (mut all, selected) = (Resumed::default(), each.len());
        for one in each {
            all.lifted += one.lifted;
            all.triggers += one.triggers;
            all.run_at_once += one.run_at_once;
            all.still_paused += one.still_paused;
            for pause in one.pauses {
                if all.pauses.len() < PAUSES_LISTED && !all.pauses.contains(&pause) {
                    all.pauses.push(pause);
                }
            }
        }
        let message = format!("Resumed {} of {selected} selected.", all.triggers);
        Self::new(all, message)
    }

    fn new(resumed: Resumed, mut message: String) -> Self {
        let Resumed { lifted, triggers, run_at_once, still_paused, pauses } = resumed;
        if triggers > 0 {
            message += &format!(" {} will fire at once.", count(run_at_once, "trigger"));
        }
        if triggers > 0 || (lifted > 0 && still_paused == 0) {
            message += " Any retries and other pending runs that this releases start as soon as they are due.";
        }
        if still_paused > 0 {
            let verb = if still_paused == 1 { "is" } else { "are" };
            message += &format!(" {} {verb} still paused.", count(still_paused, "trigger"));
        }
        Self { changed: triggers, lifted, run_at_once, still_paused, pauses, message }
    }
}

fn count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn triggers_of(number: usize, scope: &Scope) -> String {
    let triggers = count(number, "trigger");
    match scope {
        Scope::Trigger(key) => format!("{triggers} ({key})"),
        Scope::All => triggers,
        scope => format!("{triggers} of {scope}"),
    }
}

/// A scope, and the wider ones that its name alone shows it to be in.
pub fn with_wider_scopes(scope: Scope) -> Vec<Scope> {
    let group = match &scope {
        Scope::Trigger(key) => Some(Scope::trigger_group(key.group())),
        Scope::Job(key) => Some(Scope::job_group(key.group())),
        _ => None,
    };
    [scope, Scope::All].into_iter().chain(group).collect()
}

/// Every scope whose pause would hold a trigger.
pub fn scopes_over(TriggerInfo { trigger, run_queue, .. }: &TriggerInfo) -> Vec<Scope> {
    let own = [Scope::Trigger(trigger.key.clone()), Scope::Job(trigger.job.clone())];
    own.into_iter().flat_map(with_wider_scopes).chain([Scope::queue(run_queue)]).collect()
}
