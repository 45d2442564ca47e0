//! The answers to a pause and a resume, which are the same from the command and over HTTP.

use chrono::{DateTime, Utc};
use serde::Serialize;

use crate::{JobStore, Pause, PauseInfo, Result, Resume, Resumed, Scope, TriggerInfo};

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
        let mut message = format!("Paused {}.", triggers_of(changed, &scope));
        let end =
            |pause: &Option<PauseInfo>| -> Option<DateTime<Utc>> { pause.as_ref()?.until_time };
        if earlier.is_some() {
            message += " It was paused already.";
            if asked.is_some() && end(&earlier) == end(&pause) {
                message += " Its end stays as it was, as a second pause never shortens the first.";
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
        let resumed = store.lift(resume.clone())?;
        let Resumed { lifted, triggers, ref pauses, .. } = resumed;
        let scope = &resume.scope;
        let mut message = match (lifted, triggers) {
            (0, 0) if pauses.is_empty() => format!("Nothing changed: no pause holds {scope}."),
            (0, 0) => format!("Nothing changed: there is no pause of {scope} as such."),
            (_, 0) if !resume.force => format!("Lifted the pause of {scope}."),
            _ if !resume.force => format!("Resumed {}.", triggers_of(triggers, scope)),
            _ => format!(
                "Resumed {} by force, and lifted {}.",
                triggers_of(triggers, scope),
                count(lifted, "pause")
            ),
        };
        if triggers > 0 && resume.skip_missed {
            message += " Missed times are skipped.";
        }
        Ok(Self::new(resumed, message))
    }

    /// Adds up the resumes of several triggers.
    #[cfg(feature = "admin")]
    pub(crate) fn of_selection(each: Vec<Resumed>) -> Self {
        const PAUSES_LISTED: usize = 100;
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
            message += &format!(" {run_at_once} will run at once.");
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
