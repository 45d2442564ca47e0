//! Statements on notes.

use super::connection::tx::{PgTx, first_text};
use crate::Result;
use crate::store::driver::notes::Notes;

impl Notes for PgTx<'_> {
    fn note(&mut self, name: &str) -> Result<Option<String>> {
        first_text(self.link, "SELECT value FROM quartzite_meta WHERE name = $1", &[&name])
    }

    fn put_note(&mut self, name: &str, value: &str) -> Result<()> {
        self.write("INSERT INTO quartzite_meta (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2", &[&name, &value]).map(drop)
    }
}
