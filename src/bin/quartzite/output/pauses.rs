//! Pauses in words, and the commands that lift them.

use chrono::{DateTime, Utc};
use quartzite::{Key, PauseInfo, Scope};

use super::{HELD, Out, words};
use crate::failure::Result;

/// Such as `job sync, by ann@web1, 2h ago, ends in 5m: it is slow`.
pub fn summary(pause: &PauseInfo, now: DateTime<Utc>) -> String {
    let by = pause.paused_by.as_ref().map(|name| format!(", by {name}"));
    let since = pause.paused_time.map(|time| format!(", since {}", words::relative(time, now)));
    let until = pause.until_time.map(|time| format!(", ends {}", words::relative(time, now)));
    let reason = pause.reason.as_ref().map(|reason| format!(": {reason}"));
    [Some(pause.scope.to_string()), by, since, until, reason].into_iter().flatten().collect()
}

/// Prints each pause, with the command that lifts it.
pub fn print(pauses: &[PauseInfo], now: DateTime<Utc>, out: &mut Out) -> Result {
    pauses.iter().try_for_each(|pause| {
        out.styled_field("Paused", HELD, summary(pause, now))?;
        out.field("", format_args!("to lift it: {}", resume_command(&pause.scope)))
    })
}

/// Prints the first few pauses, and where the others are.
pub fn print_few(pauses: &[PauseInfo], now: DateTime<Utc>, out: &mut Out) -> Result {
    const FEW: usize = 5;
    print(&pauses[..pauses.len().min(FEW)], now, out)?;
    if pauses.len() > FEW {
        out.styled_field(
            "Paused",
            HELD,
            "and more: see pauses_in_force in `quartzite status --json`",
        )?;
    }
    Ok(())
}

fn resume_command(scope: &Scope) -> String {
    format!("quartzite resume {}", arguments(scope))
}

/// What names a scope to `pause` and `resume`. The group is always given, because a name alone may
/// fit several rows.
pub fn arguments(scope: &Scope) -> String {
    let option = |name: &str, value: &str| {
        let joint = if value.starts_with('-') { '=' } else { ' ' };
        format!("--{name}{joint}{}", shell_words::quote(value))
    };
    let trigger = |key: &Key| {
        let (name, group) = (shell_words::quote(key.name()), option("group", key.group()));
        match key.name().starts_with('-') {
            true => format!("{group} -- {name}"),
            false => format!("{name} {group}"),
        }
    };
    match scope {
        Scope::Trigger(key) => trigger(key),
        Scope::Job(key) => {
            format!("{} {}", option("job", key.name()), option("job-group", key.group()))
        }
        Scope::TriggerGroup(group) => option("group", group),
        Scope::JobGroup(group) => option("job-group", group),
        Scope::Queue(name) => option("queue", name),
        Scope::All => "--all".into(),
        _ => "--help".into(),
    }
}
