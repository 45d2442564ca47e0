//! Carries the columns that an application has added to our tables through a migration, which makes
//! a table anew with only the columns that it knows.

use super::failure::failure;
use super::schema::{model, quoted, rows};
use crate::rusqlite::Connection;
use crate::{Error, Result};

struct Column {
    table: String,
    name: String,
    /// Its type, `NOT NULL`, default and foreign key. SQLite does not report a column's `CHECK`.
    definition: String,
    /// The table's id column, if it has one.
    key: Option<String>,
}

/// Each column's values wait in a temporary table that is named after its place in this list.
#[must_use]
pub(super) struct AddedColumns(Vec<Column>);

fn columns(connection: &Connection) -> Result<Vec<Column>> {
    let sql = r#"
        SELECT t.name, c.name,
               c.type || CASE WHEN c."notnull" THEN ' NOT NULL' ELSE '' END || coalesce(' DEFAULT (' || c.dflt_value || ')', '')
                   || coalesce((SELECT printf(' REFERENCES "%w"%s ON UPDATE %s ON DELETE %s', f."table",
                                              '("' || replace(f."to", '"', '""') || '")', f.on_update, f.on_delete)
                                FROM pragma_foreign_key_list(t.name) f WHERE f."from" = c.name), ''),
               (SELECT min(k.name) FROM pragma_table_info(t.name) k WHERE k.pk GROUP BY k.pk > 0 HAVING count(*) = 1)
        FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name GLOB 'quartzite_*'"#;
    rows(connection, sql, [], |row| {
        let (table, name) = (row.get(0)?, row.get(1)?);
        Ok(Column { table, name, definition: row.get(2)?, key: row.get(3)? })
    })
}

impl Column {
    fn is_among(&self, columns: &[Column]) -> bool {
        columns
            .iter()
            .any(|one| one.table == self.table && one.name.eq_ignore_ascii_case(&self.name))
    }

    fn refusal(&self, reason: &str) -> Error {
        Error::Database(format!("the application's column {}.{} {reason}", self.table, self.name))
    }
}

impl AddedColumns {
    pub(super) fn save(connection: &Connection, format: usize, newest: usize) -> Result<Self> {
        let (ours, coming) = (columns(&model(format)?)?, columns(&model(newest)?)?);
        let mut added = columns(connection)?;
        added.retain(|column| {
            ours.iter().any(|one| one.table == column.table) && !column.is_among(&ours)
        });
        for (place, column) in added.iter().enumerate() {
            if column.is_among(&coming) {
                return Err(column.refusal("has a name that the new format uses; rename it first"));
            }
            let Some(key) = &column.key else { continue };
            let sql = format!(
                "CREATE TEMP TABLE added_{place} (id PRIMARY KEY, value);
                 INSERT INTO temp.added_{place} (id, value) SELECT {key}, {} FROM {}",
                quoted(&column.name),
                column.table
            );
            connection.execute_batch(&sql).map_err(failure)?;
        }
        Ok(Self(added))
    }

    pub(super) fn put_back(self, connection: &Connection) -> Result<()> {
        let present = columns(connection)?;
        for (place, column) in self.0.iter().enumerate() {
            if !column.is_among(&present) {
                let (Column { table, definition, .. }, name) = (column, quoted(&column.name));
                let Some(key) = &column.key else {
                    return Err(
                        column.refusal("would be lost; move it to a table of its own first")
                    );
                };
                let sql = format!(
                    "ALTER TABLE {table} ADD COLUMN {name} {definition};
                     UPDATE {table} SET {name} = (SELECT value FROM temp.added_{place} WHERE id = +{table}.{key})"
                );
                let refuse = |error| column.refusal(&format!("cannot be carried over: {error}"));
                connection.execute_batch(&sql).map_err(refuse)?;
            }
            let sql = format!("DROP TABLE IF EXISTS temp.added_{place}");
            connection.execute_batch(&sql).map_err(failure)?;
        }
        Ok(())
    }
}
