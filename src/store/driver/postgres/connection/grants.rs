//! Who may change the schema, and who owns and may use the objects that a change makes.

use super::link::Link;
use super::schema::texts;
use crate::{Error, Result};

/// Only a table's owner may alter it, and the server's own refusal does not say who that is.
pub(super) fn require_owner(link: &mut dyn Link) -> Result<()> {
    let sql = "SELECT format('the role %s does not own its tables; run `quartzite init` as %s', current_user, relowner::regrole)
               FROM pg_class WHERE oid = 'quartzite_meta'::regclass AND NOT pg_has_role(relowner, 'USAGE')";
    texts(link, sql, &[])?.pop().map_or(Ok(()), |refusal| Err(Error::Database(refusal)))
}

/// The names of the tables, views, sequences and functions that were there before a change.
#[must_use]
pub(super) struct Existing(Vec<String>);

impl Existing {
    pub(super) fn list(link: &mut dyn Link) -> Result<Self> {
        let sql = r"SELECT oid::regclass::TEXT FROM pg_class WHERE relname LIKE 'quartzite\_%'
                    UNION ALL SELECT oid::regprocedure::TEXT FROM pg_proc WHERE proname LIKE 'quartzite\_%'";
        texts(link, sql, &[]).map(Self)
    }

    /// Gives every other object the owner and the grants of `quartzite_triggers`, so that the roles
    /// which could use the store still can, whichever role has changed it.
    pub(super) fn share_new_objects(self, link: &mut dyn Link) -> Result<()> {
        let sql = r"
            WITH model AS (SELECT relnamespace, relowner, relacl FROM pg_class WHERE oid = 'quartzite_triggers'::regclass),
            made AS (
                SELECT c.oid::regclass AS name, c.relkind, c.relowner FROM pg_class c JOIN model USING (relnamespace)
                WHERE c.relname LIKE 'quartzite\_%' AND c.relkind IN ('r', 'v', 'S') AND c.oid::regclass::TEXT <> ALL ($1))
            SELECT format('ALTER TABLE %s OWNER TO %s', name, model.relowner::regrole) FROM made, model
            WHERE made.relowner <> model.relowner
              -- A column's sequence follows its table.
              AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = name AND deptype IN ('a', 'i'))
            UNION ALL
            SELECT format('ALTER ROUTINE %s OWNER TO %s', p.oid::regprocedure, relowner::regrole) FROM pg_proc p, model
            WHERE proname LIKE 'quartzite\_%' AND pronamespace = relnamespace AND proowner <> relowner
              AND p.oid::regprocedure::TEXT <> ALL ($1)
            UNION ALL
            SELECT format('GRANT %s ON %s TO %s %s',
                          CASE WHEN relkind = 'S' AND privilege_type = 'INSERT' THEN 'USAGE' ELSE privilege_type END, name,
                          coalesce(nullif(grantee, 0)::regrole::TEXT, 'PUBLIC'), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
            FROM made, model, aclexplode(relacl)
            WHERE grantee <> model.relowner AND (relkind <> 'S' OR privilege_type IN ('INSERT', 'SELECT'))";
        let statements = texts(link, sql, &[&self.0])?;
        link.batch(&statements.join(";"))
    }
}
