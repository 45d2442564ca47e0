//! Stores, declares and removes the limits of queues.

use super::declaration::Declaration;
use super::record;
use crate::model::{ChangeAction, Queue, Scope};
use crate::store::driver::queues::QueueRow;
use crate::store::rules::txn::Txn;
use crate::{Error, Result};

pub(crate) fn store(txn: &mut Txn<'_>, queue: &Queue) -> Result<()> {
    let row = checked_row(txn, queue)?;
    let declared = row.as_ref().and_then(|row| row.declared.clone());
    put(txn, row, queue, declared.as_deref())
}

pub(crate) fn edit(
    txn: &mut Txn<'_>,
    name: &str,
    edit: &mut dyn FnMut(&mut Queue),
) -> Result<Queue> {
    let unlimited = Queue::new(name);
    let mut queue =
        checked_row(txn, &unlimited)?.map_or_else(|| unlimited.clone(), |row| row.queue);
    edit(&mut queue);
    if queue.name != unlimited.name {
        let subject = format_args!("queue {}", unlimited.name);
        return Err(Error::invalid(subject, "an edit cannot change its name"));
    }
    store(txn, &queue).map(|()| queue)
}

pub(crate) fn declare(txn: &mut Txn<'_>, given: &Queue) -> Result<()> {
    let row = checked_row(txn, given)?;
    let declaration =
        Declaration::of_queue(given, row.as_ref().and_then(|row| row.declared.as_deref()));
    if declaration.is_unchanged() {
        return Ok(());
    }
    let stored = row.as_ref().map_or(given, |row| &row.queue);
    let source = |field| if declaration.changes(field) { given } else { stored };
    let merged = Queue {
        name: given.name.clone(),
        max_running: source("max_running").max_running,
        rate: source("rate").rate,
    };
    put(txn, row, &merged, Some(&declaration.into_cell()))
}

fn checked_row(txn: &mut Txn<'_>, queue: &Queue) -> Result<Option<QueueRow>> {
    queue
        .check()
        .map_err(|reason| Error::invalid(format_args!("queue {:.200}", queue.name), reason))?;
    txn.tx.queue(&queue.name)
}

fn put(
    txn: &mut Txn<'_>,
    old: Option<QueueRow>,
    queue: &Queue,
    declared: Option<&str>,
) -> Result<()> {
    record::queue_edit(txn, &old.map_or_else(|| Queue::new(&queue.name), |row| row.queue), queue)?;
    txn.wake_now();
    txn.tx.put_queue(queue, declared)
}

pub(crate) fn remove(txn: &mut Txn<'_>, name: &str) -> Result<bool> {
    if txn.tx.queue(name)?.is_none() {
        return Ok(false);
    }
    record::change(txn, ChangeAction::Remove, &Scope::queue(name), "")?;
    txn.wake_now();
    txn.tx.delete_queue(name).map(|()| true)
}
