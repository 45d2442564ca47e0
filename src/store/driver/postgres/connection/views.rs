//! Takes views out of the way of a change, and puts them back. PostgreSQL will not change the type of
//! a column that a view reads, as one made with `SELECT *` does.

use super::link::Link;
use super::schema::is_ours;
use crate::store::driver::cells::Cells;
use crate::{Error, Result};

/// The views that read a table and column which are both named in the statements `$1`, and the views
/// that are built on those, from the bottom up. Each comes with the statements that make it again.
const IN_THE_WAY: &str = r"
    WITH RECURSIVE reads AS (
        SELECT r.ev_class AS reader, d.refobjid AS source, d.refobjsubid AS place FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
        WHERE d.classid = 'pg_rewrite'::regclass AND d.refclassid = 'pg_class'::regclass AND r.rulename = '_RETURN' AND r.ev_class <> d.refobjid
    ), words AS (SELECT regexp_split_to_array(regexp_replace($1, '--[^\n]*', '', 'g'), '\W+') AS list
    ), found (oid, depth) AS (
        SELECT reader, 1 FROM reads JOIN pg_class t ON t.oid = source JOIN pg_attribute a ON a.attrelid = source AND a.attnum = place, words
        WHERE t.relname LIKE 'quartzite\_%' AND pg_table_is_visible(t.oid) AND t.relname::TEXT = ANY (list) AND a.attname::TEXT = ANY (list)
        UNION SELECT reader, depth + 1 FROM found JOIN reads ON source = found.oid
    ), views AS (
        SELECT c.oid, c.oid::regclass AS name, relname, relowner, relacl, reloptions, relispopulated, depth,
               CASE relkind WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'VIEW' END AS kind
        FROM (SELECT oid, max(depth) AS depth FROM found GROUP BY oid) deepest JOIN pg_class c USING (oid))
    SELECT relname::TEXT, name::TEXT, kind, concat_ws(';',
        format('CREATE %s %s %s AS %s %s', kind, name, 'WITH (' || array_to_string(reloptions, ', ') || ')',
               rtrim(pg_get_viewdef(v.oid), ';'), CASE WHEN NOT relispopulated THEN 'WITH NO DATA' END),
        format('ALTER %s %s OWNER TO %s', kind, name, relowner::regrole),
        format('COMMENT ON %s %s IS %L', kind, name, obj_description(v.oid, 'pg_class')),
        (SELECT string_agg(format('COMMENT ON COLUMN %s.%I IS %L', name, attname, col_description(v.oid, attnum)), ';')
         FROM pg_attribute WHERE attrelid = v.oid AND attnum > 0),
        (SELECT string_agg(format('ALTER VIEW %s ALTER %I SET DEFAULT %s', name, attname, pg_get_expr(adbin, adrelid)), ';')
         FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE adrelid = v.oid),
        -- Default privileges must not open a view to a role that it was closed to.
        (SELECT string_agg(format('REVOKE ALL ON %s FROM %s', name, coalesce(nullif(grantee, 0)::regrole::TEXT, 'PUBLIC')), ';')
         FROM pg_default_acl, aclexplode(defaclacl) WHERE defaclobjtype = 'r' AND grantee <> relowner),
        (SELECT string_agg(format('GRANT %s %s ON %s TO %s %s', privilege_type, '(' || quote_ident(attname) || ')', name,
                                  coalesce(nullif(grantee, 0)::regrole::TEXT, 'PUBLIC'), CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END), ';')
         FROM (SELECT NULL AS attname, relacl AS acl UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = v.oid) acls, aclexplode(acl)),
        (SELECT string_agg(pg_get_triggerdef(t.oid), ';') FROM pg_trigger t WHERE tgrelid = v.oid),
        (SELECT string_agg(pg_get_ruledef(r.oid), ';') FROM pg_rewrite r WHERE ev_class = v.oid AND rulename <> '_RETURN'),
        (SELECT string_agg(pg_get_indexdef(indexrelid), ';') FROM pg_index WHERE indrelid = v.oid))
    FROM views v ORDER BY depth, v.oid";

struct View {
    is_ours: bool,
    name: String,
    kind: String,
    statements: String,
}

/// Views that have been dropped, in the order in which they must be made again.
#[derive(Default)]
#[must_use]
pub(super) struct SetAside(Vec<View>);

impl SetAside {
    /// Runs statements. If the server refuses them, it sets aside the views that may be in their way,
    /// and runs them again.
    pub(super) fn run(&mut self, link: &mut dyn Link, sql: &str) -> Result<()> {
        link.batch("SAVEPOINT step")?;
        match link.batch(sql) {
            Err(refusal @ Error::Database(_)) => {
                link.batch("ROLLBACK TO step").map_err(|_| refusal.clone())?;
                if self.drop_views(link, sql)? == 0 {
                    return Err(refusal);
                }
                link.batch(sql)?;
            }
            result => result?,
        }
        link.batch("RELEASE step")
    }

    fn drop_views(&mut self, link: &mut dyn Link, sql: &str) -> Result<usize> {
        let rows = link.query(IN_THE_WAY, &[&sql])?;
        for row in rows.iter().rev() {
            let mut cells = Cells::new(row);
            let view = View {
                is_ours: is_ours(&cells.text()),
                name: cells.string(),
                kind: cells.string(),
                statements: cells.string(),
            };
            let dropped = link.batch(&format!("DROP {} {}", view.kind, view.name));
            dropped.map_err(|error| view.refusal(error))?;
            self.0.insert(0, view);
        }
        Ok(rows.len())
    }

    pub(super) fn put_back(self, link: &mut dyn Link) -> Result<()> {
        self.0
            .iter()
            .try_for_each(|view| link.batch(&view.statements).map_err(|error| view.refusal(error)))
    }
}

impl View {
    fn refusal(&self, error: Error) -> Error {
        match error {
            Error::Database(cause) if !self.is_ours => Error::Database(format!(
                "the application's view {} cannot be carried over to the new tables ({cause}); drop it first",
                self.name
            )),
            other => other,
        }
    }
}
