//! Names of jobs and triggers.

use std::fmt;
use std::sync::{Arc, LazyLock};

use serde::ser::SerializeStruct;

static DEFAULT: LazyLock<Arc<str>> = LazyLock::new(|| Key::DEFAULT_GROUP.into());

/// The group and name of a job or a trigger.
///
/// A string converts to that name in the group `DEFAULT`, dots and all, and a pair to
/// `(group, name)`. Letter case matters; spaces around a name do not.
///
/// ```
/// use quartzite::Key;
///
/// assert_eq!(Key::from("nightly"), Key::new("DEFAULT", "nightly"));
/// assert_eq!(Key::from(("billing", "nightly")).to_string(), "billing.nightly");
/// ```
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    group: Arc<str>,
    name: Arc<str>,
}

impl Key {
    /// The group of a job or trigger that names none.
    pub const DEFAULT_GROUP: &str = "DEFAULT";

    /// A name in a group. An empty group is the default one.
    pub fn new(group: impl AsRef<str>, name: impl AsRef<str>) -> Self {
        match group.as_ref().trim_matches(' ') {
            "" => Self::exact(Self::DEFAULT_GROUP, name.as_ref().trim_matches(' ')),
            group => Self::exact(group, name.as_ref().trim_matches(' ')),
        }
    }

    /// A key exactly as a row spells it.
    pub(crate) fn exact(group: &str, name: &str) -> Self {
        let group = if group == Self::DEFAULT_GROUP { DEFAULT.clone() } else { group.into() };
        Self { group, name: name.into() }
    }

    pub(crate) fn from_parts(group: Arc<str>, name: Arc<str>) -> Self {
        Self { group, name }
    }

    /// The group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// The name within the group.
    pub fn name(&self) -> &str {
        &self.name
    }
}

/// `group.name`, or the name alone in the default group.
impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.group() {
            Self::DEFAULT_GROUP => f.pad(&self.name),
            group => f.pad(&format!("{group}.{}", self.name)),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Key({:?}, {:?})", self.group, self.name)
    }
}

impl From<&str> for Key {
    fn from(name: &str) -> Self {
        Self::new("", name)
    }
}

impl From<String> for Key {
    fn from(name: String) -> Self {
        Self::new("", name)
    }
}

impl From<&String> for Key {
    fn from(name: &String) -> Self {
        Self::new("", name)
    }
}

impl From<&Key> for Key {
    fn from(key: &Key) -> Self {
        key.clone()
    }
}

impl<G: AsRef<str>, N: AsRef<str>> From<(G, N)> for Key {
    fn from((group, name): (G, N)) -> Self {
        Self::new(group, name)
    }
}

impl serde::Serialize for Key {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut key = out.serialize_struct("Key", 2)?;
        key.serialize_field("group", self.group())?;
        key.serialize_field("name", self.name())?;
        key.end()
    }
}

impl<'de> serde::Deserialize<'de> for Key {
    fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        struct Parts {
            #[serde(default)]
            group: String,
            name: String,
        }
        Parts::deserialize(from).map(|parts| Self::new(parts.group, parts.name))
    }
}
