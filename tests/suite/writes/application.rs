//! Adds to a generated schema what applications have: audit and counter triggers, row security, and a role that owns
//! nothing.

use super::schema::Schema;
use super::state::RowId;
use crate::support::cluster::Database;
use fastrand::Rng;

/// `audit_log` has no key. `tally` holds the number of rows of each table that has the counter trigger.
const DEFINITIONS: &str = "\
    CREATE TABLE audit_log (what text, name text);\n\
    CREATE TABLE tally (place int PRIMARY KEY, total int NOT NULL);\n\
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN \
        INSERT INTO public.audit_log VALUES (TG_OP, TG_TABLE_NAME); RETURN NULL; END $$;\n\
    CREATE FUNCTION keep_tally() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN \
        UPDATE public.tally SET total = total + CASE TG_OP WHEN 'INSERT' THEN 1 ELSE -1 END \
        WHERE place = TG_ARGV[0]::int; RETURN NULL; END $$;\n";

pub struct Application {
    pub role: String,
    /// The rows that row security hides from the role.
    pub hidden: Vec<RowId>,
}

/// Roles belong to the whole cluster, so this one is named after its database.
pub fn ordinary_role(database: &Database) -> String {
    let role = format!("writer_of_{}", database.name);
    database.sql(&format!("CREATE ROLE {role} LOGIN"));
    role
}

pub fn tallies(session: &mut postgres::Client) -> String {
    let sql = "SELECT coalesce(string_agg(t::text, ' ' ORDER BY place), '') FROM tally t";
    session.query_typed_one(sql, &[]).unwrap().get(0)
}

impl Application {
    pub fn add_to(schema: &mut Schema, role: &str, rng: &mut Rng) -> Self {
        let (mut sql, mut hidden) = (DEFINITIONS.to_owned(), Vec::new());
        for (at, table) in schema.tables.iter().enumerate() {
            let name = table.name;
            if rng.bool() {
                sql += &format!(
                    "CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON {name} \
                     FOR EACH ROW EXECUTE PROCEDURE audit();\n"
                );
            }
            if rng.u8(..3) == 0 {
                sql += &format!(
                    "INSERT INTO tally SELECT {at}, count(*) FROM {name};\n\
                     CREATE TRIGGER tally AFTER INSERT OR DELETE ON {name} \
                     FOR EACH ROW EXECUTE PROCEDURE keep_tally({at});\n"
                );
            }
            if rng.u8(..3) == 0 {
                // Tags are given in the order of the tables, so this one is nearly always among the table's own.
                let tag = 11 * at as i64 + 9;
                hidden.push((at, tag));
                sql += &format!(
                    "ALTER TABLE {name} ENABLE ROW LEVEL SECURITY;\nCREATE POLICY most ON {name} USING (tag <> {tag});\n"
                );
            }
        }
        schema.sql += &format!(
            "{sql}GRANT USAGE ON SCHEMA public TO {role};\n\
             GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO {role};\n\
             GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {role};\n"
        );
        Self { role: role.into(), hidden }
    }
}
