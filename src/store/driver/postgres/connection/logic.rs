//! Checks a database's views, functions, SQL triggers and indexes, and installs them.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::grants::{Existing, require_owner};
use super::link::Link;
use super::schema::{
    LOGIC, REVIEW, SCHEMA_LOCK, check_format, is_ours, lock_store, prepare_to_change, texts,
};
use crate::store::driver::cells::Cells;
use crate::store::driver::logic::{Fault, Object, Occasion, Record};
use crate::{Error, Result};

/// How often a handle that writes looks at the catalog.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// How long a restore waits for a lock while schedulers are running, which all wait behind it.
const LOCK_WAIT: Duration = Duration::from_millis(200);

/// Each object in force in the store's schema that is named like ours, and the name by which our
/// files would know it: for a trigger, that of its function. A function's definition has its schema
/// and its search path in it, so it differs once the schema has been renamed.
const OBJECTS: &str = r"
    WITH store AS (SELECT relnamespace FROM pg_class WHERE oid = 'quartzite_meta'::regclass),
    relations AS (SELECT c.oid, relname, relkind FROM pg_class c JOIN store USING (relnamespace) WHERE relname LIKE 'quartzite\_%')
    SELECT 'view', oid::regclass::TEXT, pg_get_viewdef(oid), relname::TEXT FROM relations WHERE relkind = 'v'
    UNION ALL
    SELECT 'index', oid::regclass::TEXT, pg_get_indexdef(oid, 0, true), relname::TEXT
    FROM relations JOIN pg_index ON indexrelid = oid WHERE indisvalid AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f')
    UNION ALL
    SELECT 'function', p.oid::regprocedure::TEXT, pg_get_functiondef(p.oid), proname::TEXT
    FROM pg_proc p JOIN store ON pronamespace = relnamespace WHERE proname LIKE 'quartzite\_%' AND prokind IN ('f', 'p')
    UNION ALL
    SELECT 'trigger', format('%I on %s', tgname, tgrelid::regclass),
           CASE WHEN tgenabled IN ('O', 'A') THEN pg_get_triggerdef(t.oid, true) ELSE 'disabled' END, proname::TEXT
    FROM relations JOIN pg_trigger t ON tgrelid = relations.oid JOIN pg_proc p ON p.oid = tgfoid WHERE tgname LIKE 'quartzite\_%'";

/// What the catalog says of the logic.
struct Catalog {
    record: Record,
    /// The server's major version.
    dialect: String,
    /// Each with the name by which our files would know it.
    objects: Vec<(Object, String)>,
}

impl Catalog {
    /// The record is the comment on `quartzite_meta`, which only the owner can write. It holds
    /// statements that the owner will run.
    fn read(link: &mut dyn Link) -> Result<Self> {
        let record =
            texts(link, "SELECT obj_description('quartzite_meta'::regclass, 'pg_class')", &[])?;
        let dialect = "SELECT (current_setting('server_version_num')::INTEGER / 10000)::TEXT";
        let dialect = texts(link, dialect, &[])?.concat();
        let read = |mut cells: Cells<'_>| {
            let (kind, name, definition) = (cells.string(), cells.string(), cells.string());
            (Object { kind, name, definition }, cells.string())
        };
        let objects = link.query(OBJECTS, &[])?.iter().map(|row| read(Cells::new(row))).collect();
        Ok(Self { record: Record::parse(record.into_iter().next()), dialect, objects })
    }

    fn fault(self, occasion: Occasion) -> Option<Fault> {
        let found: Vec<Object> = self.objects.into_iter().map(|(object, _)| object).collect();
        self.record.fault(LOGIC, &self.dialect, &found, occasion)
    }

    fn ours(&self) -> impl Iterator<Item = &Object> {
        let ours =
            self.objects.iter().filter(|(object, name)| is_ours(name) || self.record.lists(object));
        ours.map(|(object, _)| object)
    }
}

/// Installs and records the logic, in a transaction that has been prepared to change the schema.
pub(super) fn install(link: &mut dyn Link) -> Result<()> {
    // A trigger of another build may be one that this build does not have.
    for trigger in Catalog::read(link)?.ours().filter(|object| object.kind == "trigger") {
        link.batch(&format!("DROP TRIGGER {}", trigger.name))?;
    }
    link.batch(LOGIC)?;
    let catalog = Catalog::read(link)?;
    let ours: Vec<Object> = catalog.ours().cloned().collect();
    let record = Record::new(LOGIC, &catalog.dialect, &ours).to_text();
    let sql = "SELECT format('COMMENT ON TABLE quartzite_meta IS %L', $1::TEXT)";
    let comment = texts(link, sql, &[&record])?.concat();
    link.batch(&comment)
}

/// Looks for a fault without changing anything.
pub(super) fn fault(
    link: &mut dyn Link,
    occasion: Occasion,
    patience: Duration,
) -> Result<Option<Fault>> {
    in_transaction(link, |link| {
        prepare_to_change(link, patience)?;
        check_format(link)?;
        Ok(Catalog::read(link)?.fault(occasion))
    })
}

/// Puts the logic back if it has a fault, and has the rows reviewed.
pub(super) fn keep(link: &mut dyn Link, occasion: Occasion, patience: Duration) -> Result<()> {
    let Some(seen) = fault(link, occasion, patience)? else { return Ok(()) };
    let restored = in_transaction(link, |link| {
        require_owner(link)?;
        prepare_to_change(link, patience)?;
        link.batch(&format!("SELECT pg_advisory_xact_lock({SCHEMA_LOCK})"))?;
        lock_store(link)?;
        check_format(link)?;
        // Another instance may have done it while this one waited for the locks.
        let fault = Catalog::read(link)?.fault(occasion);
        fault.iter().try_for_each(|fault| restore(link, fault))?;
        Ok(fault)
    });
    if matches!(restored, Err(Error::Busy)) {
        tracing::warn!(
            "cannot restore the store's logic while another transaction is using its tables; {seen}"
        );
    }
    restored.map_err(|error| seen.not_restored(error))?.inspect(Fault::log_restored);
    Ok(())
}

fn restore(link: &mut dyn Link, fault: &Fault) -> Result<()> {
    let catalog = Catalog::read(link)?;
    for (name, definition) in &catalog.record.indexes {
        if !catalog.ours().any(|object| object.definition == *definition) {
            link.batch(&format!("DROP INDEX IF EXISTS {name}; {definition}"))?;
        }
    }
    let mut existing = Existing::list(link)?;
    link.batch("SAVEPOINT replacing")?;
    if let Err(refusal) = install(link) {
        // `CREATE OR REPLACE` cannot give a view other columns, or a function another result.
        let (Fault::Damaged(damaged), Error::Database(_)) = (fault, &refusal) else {
            return Err(refusal);
        };
        link.batch("ROLLBACK TO replacing")?;
        for kind in ["trigger", "view", "function"] {
            let is_doomed = |one: &&Object| {
                one.kind == kind && (kind == "trigger" || damaged.contains(&one.label()))
            };
            for object in catalog.ours().filter(is_doomed) {
                link.batch(&format!("DROP {}", object.label()))?;
            }
        }
        existing = Existing::list(link)?;
        install(link)?;
    }
    existing.share_new_objects(link)?;
    link.batch(REVIEW)?;
    link.batch("NOTIFY quartzite")
}

fn in_transaction<T>(
    link: &mut dyn Link,
    body: impl FnOnce(&mut dyn Link) -> Result<T>,
) -> Result<T> {
    link.batch("BEGIN ISOLATION LEVEL READ COMMITTED")?;
    let result = body(link);
    let ended = link.batch(if result.is_ok() { "COMMIT" } else { "ROLLBACK" });
    result.and_then(|value| ended.map(|()| value))
}

/// When a handle last found the logic whole.
pub(super) struct Inspections(Mutex<Instant>);

impl Inspections {
    pub(super) fn new() -> Self {
        Self(Mutex::new(Instant::now()))
    }

    /// Keeps the logic, if it is time to. While it cannot be restored this fails every time, and so
    /// nothing fires: a pause might not hold. A lock only puts the work off.
    pub(super) fn keep_if_due(&self, link: &mut dyn Link) -> Result<()> {
        let due = self.0.try_lock().filter(|last| last.elapsed() >= CHECK_INTERVAL);
        let Some(mut last) = due else { return Ok(()) };
        match keep(link, Occasion::Running, LOCK_WAIT) {
            Ok(()) | Err(Error::Busy) => *last = Instant::now(),
            Err(error) => return Err(error),
        }
        Ok(())
    }
}
