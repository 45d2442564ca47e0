//! Decides whether a store's logic must be installed again.
//!
//! The logic is the store's views, SQL triggers, functions and indexes. Whoever installs it leaves a
//! [`Record`] of how the database's catalog then described each object. Damage is any difference from
//! that record, so every build agrees on whether there is any.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Error;

/// How many damaged objects a message names.
const NAMED: usize = 3;

/// A view, trigger, function or index, as the catalog has it.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Object {
    pub kind: String,
    pub name: String,
    pub definition: String,
}

impl Object {
    pub(super) fn label(&self) -> String {
        format!("{} {}", self.kind, self.name)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Opening,
    Running,
}

/// Why the logic must be installed again.
#[derive(Debug, PartialEq)]
pub(super) enum Fault {
    /// These objects are missing, disabled or altered.
    Damaged(Vec<String>),
    /// It is whole, but this build's logic takes its place.
    OtherBuild,
    Unrecorded,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    /// The major, minor and patch version of the build that installed it.
    release: Vec<u64>,
    /// The digest of that build's `logic.sql`.
    source: u64,
    /// The major version of the database. Another may word the same definitions differently.
    dialect: String,
    /// The digest of each object's definition, by kind and name.
    objects: BTreeMap<String, u64>,
    /// The statement that makes each index, by name. Migrations make them, and cannot be run again.
    pub indexes: BTreeMap<String, String>,
}

impl Record {
    pub(super) fn new(source: &str, dialect: &str, objects: &[Object]) -> Self {
        let indexes = objects.iter().filter(|object| object.kind == "index");
        Self {
            release: this_release(),
            source: digest(source),
            dialect: dialect.into(),
            objects: objects.iter().map(|one| (one.label(), digest(&one.definition))).collect(),
            indexes: indexes.map(|one| (one.name.clone(), one.definition.clone())).collect(),
        }
    }

    /// A record that is absent or unreadable lists nothing.
    pub(super) fn parse(text: Option<String>) -> Self {
        text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
    }

    pub(super) fn to_text(&self) -> String {
        serde_json::json!(self).to_string()
    }

    pub(super) fn lists(&self, object: &Object) -> bool {
        self.objects.contains_key(&object.label())
    }

    /// Compares the record with the objects that were `found`, and with this build's logic.
    ///
    /// Whole logic gives way only to a later release, or to another build of the same release as
    /// that opens the store. Two builds that run side by side thus never take turns to replace it.
    pub(super) fn fault(
        &self,
        source: &str,
        dialect: &str,
        found: &[Object],
        occasion: Occasion,
    ) -> Option<Fault> {
        if self.objects.is_empty() {
            return Some(Fault::Unrecorded);
        }
        let found = Self::new(source, dialect, found);
        let is_whole = |label: &String, recorded: &u64| {
            found.objects.get(label).is_some_and(|now| now == recorded || self.dialect != dialect)
        };
        let damaged = self.objects.iter().filter(|(label, recorded)| !is_whole(label, recorded));
        let damaged: Vec<String> = damaged.map(|(label, _)| label.clone()).collect();
        if !damaged.is_empty() {
            return Some(Fault::Damaged(damaged));
        }
        let gives_way = match occasion {
            Occasion::Opening => self.release <= found.release,
            Occasion::Running => self.release < found.release,
        };
        (self.source != found.source && gives_way).then_some(Fault::OtherBuild)
    }
}

impl Fault {
    /// A reader changes nothing, and must not report on rows that the logic has not kept in order.
    pub(super) fn for_reader(self) -> crate::Result<()> {
        match self {
            Self::OtherBuild => Ok(()),
            _ => Err(Error::Database(format!(
                "{self}, and reading does not change that; run `quartzite init` on it to restore its logic"
            ))),
        }
    }

    pub(super) fn log_restored(&self) {
        tracing::warn!("restored the store's logic, because {self}; its rows are being reviewed");
    }

    /// Says why the logic could not be restored. A lock is left as it is, so that it is waited for.
    pub(super) fn not_restored(&self, error: Error) -> Error {
        match error {
            Error::Database(cause) => {
                Error::Database(format!("{self}, and its logic cannot be restored: {cause}"))
            }
            other => other,
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherBuild => f.write_str("its views and SQL triggers are from another build"),
            Self::Unrecorded => f.write_str("it has no record of its views and SQL triggers"),
            Self::Damaged(labels) => {
                write!(f, "its {}", labels[..labels.len().min(NAMED)].join(", "))?;
                if labels.len() > NAMED {
                    write!(f, " and {} more", labels.len() - NAMED)?;
                }
                let verb = if labels.len() == 1 { "is" } else { "are" };
                write!(f, " {verb} missing, disabled or altered")
            }
        }
    }
}

fn this_release() -> Vec<u64> {
    let numbers = env!("CARGO_PKG_VERSION").split(['.', '-', '+']).take(3);
    numbers.filter_map(|number| number.parse().ok()).collect()
}

/// FNV-1a. The standard library's hash may differ from one compiler to the next.
fn digest(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn view(definition: &str) -> [Object; 1] {
        [Object { kind: "view".into(), name: "v".into(), definition: definition.into() }]
    }

    #[test]
    fn whole_logic_gives_way_to_a_later_release_and_never_to_an_earlier_one() {
        for (release, replaced_at) in [
            (vec![0, 0, 1], [true, true]),
            (this_release(), [true, false]),
            (vec![999, 0, 0], [false, false]),
        ] {
            let record = Record { release, ..Record::new("theirs", "15", &view("a")) };
            let faults = [Occasion::Opening, Occasion::Running]
                .map(|occasion| record.fault("ours", "15", &view("a"), occasion));
            assert_eq!(faults, replaced_at.map(|replaced| replaced.then_some(Fault::OtherBuild)));
        }
    }

    #[test]
    fn a_new_version_of_the_database_may_reword_an_object_but_not_lose_it() {
        let record = Record::new("ours", "15", &view("a"));
        let fault = |dialect, found| record.fault("ours", dialect, found, Occasion::Opening);
        let (reworded, damaged) = (view("b"), Some(Fault::Damaged(vec!["view v".into()])));
        assert_eq!(fault("16", &reworded), None);
        assert_eq!(fault("15", &reworded), damaged);
        assert_eq!(fault("16", &[]), damaged);
    }
}
