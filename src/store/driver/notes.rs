//! Named values that belong to the store as a whole, kept in `quartzite_meta`.

use crate::Result;

/// Statements on notes.
pub(crate) trait Notes {
    fn note(&mut self, name: &str) -> Result<Option<String>>;

    fn put_note(&mut self, name: &str, value: &str) -> Result<()>;
}
