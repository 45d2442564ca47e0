//! Stores and removes calendars.

use super::{follow_ups, record};
use crate::model::{Key, limits};
use crate::schedule::Calendar;
use crate::store::driver::follow_ups::{FollowUp, FollowUpKind};
use crate::store::driver::triggers::PickTriggers;
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

/// The rows of a calendar that is fit to store.
pub(super) fn rules_of(name: &str, calendar: &Calendar) -> Result<Vec<String>> {
    limits::name("name", name).map_err(|reason| Error::invalid("calendar", reason))?;
    match calendar.rules() {
        rules if rules.is_empty() => {
            Err(Error::invalid(format_args!("calendar {name}"), "it has no rules"))
        }
        rules => Ok(rules),
    }
}

pub(crate) fn store(txn: &mut Txn<'_>, name: &str, calendar: &Calendar) -> Result<()> {
    put(txn, name, &rules_of(name, calendar)?)
}

pub(crate) fn put(txn: &mut Txn<'_>, name: &str, rules: &[String]) -> Result<()> {
    txn.tx.lock_calendar(name)?;
    let old: Vec<String> =
        txn.tx.calendar_rules(Some(name))?.into_iter().map(|(_, rule)| rule).collect();
    if old == rules {
        return Ok(());
    }
    record::calendar_edit(txn, name, &old, rules)?;
    // A counter could come round again after a rollback, and pass an old parse for the new rows.
    txn.tx.put_calendar(name, rules, fastrand::i64(..))?;
    follow_ups::begin(
        txn,
        FollowUp {
            subject: Key::exact("", name),
            ..FollowUp::new(FollowUpKind::Calendar, txn.now)
        },
    )
}

pub(crate) fn remove(txn: &mut Txn<'_>, name: &str) -> Result<bool> {
    if txn.tx.calendar_rules(Some(name))?.is_empty() {
        return Ok(false);
    }
    if let Some(user) = txn.tx.triggers(PickTriggers::UsingCalendar { name, limit: 1 })?.pop() {
        let reason = format!("trigger {} still uses it", user.trigger.key);
        return Err(Error::invalid(format_args!("calendar {name}"), reason));
    }
    put(txn, name, &[])?;
    Ok(true)
}
