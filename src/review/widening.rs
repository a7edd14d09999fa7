//! Writes the steps that make an integer column a bigint without a rewrite: a new column is kept equal to the old one,
//! filled and indexed, and then takes its place in one short transaction.

use super::ReviewScope;
use super::reviewer::Reviewer;
use super::safer::{AlteredTable, default_name};
use super::savepoint::attempt;
use crate::catalog::widening::{self, ColumnIndex, ColumnSequence, NarrowColumn, ObstacleKind};
use crate::db::Batch;
use crate::error::Result;
use crate::sql::names::{qualified, quote_name, quote_text};

/// Before it, SET NOT NULL scans the table whatever a CHECK proves.
const LEAST_VERSION: u32 = 120000;
const BIGINT_SPELLINGS: [&str; 4] = ["bigint", "int8", "pg_catalog.int8", "\"int8\""];

pub enum Widening {
    Steps(Vec<String>),
    /// Why there are no steps.
    Hindered(String),
    /// The change is another than from a smaller integer to bigint.
    OtherChange,
}

struct Recipe<'a> {
    facts: &'a NarrowColumn,
    /// The new column's name, without quotes.
    successor: &'a str,
    /// The rest are SQL.
    table: String,
    old: String,
    new: String,
    trigger: String,
    function: String,
}

pub fn of(reviewer: &mut Reviewer, table: &AlteredTable, column: &str, new_type: &str) -> Result<Widening> {
    let copy = reviewer.copy(table.id);
    let is_bigint = BIGINT_SPELLINGS.contains(&new_type.to_ascii_lowercase().as_str());
    if !is_bigint || table.version < LEAST_VERSION || !copy.is_worth_making() {
        return Ok(Widening::OtherChange);
    }
    let successor = default_name(column, &[], "bigint");
    // Triggers fire in the order of their names, and this one must see what the others have set.
    let trigger = default_name("zz", &[column.to_owned()], "bigint");
    let mut batch = Batch::default();
    widening::ask_column(&mut batch, table.id, column, &successor, &trigger);
    let facts = match attempt(copy.transaction, batch, false)? {
        Ok(answers) => answers.rows::<NarrowColumn>("column")?.pop(),
        Err(error) => return Ok(Widening::Hindered(format!("the table could not be read: {}", error.message))),
    };
    let Some(facts) = facts else { return Ok(Widening::OtherChange) };
    if (&facts.schema, &facts.table_name) != (&copy.table.facts.schema, &copy.table.facts.name) {
        return Ok(Widening::Hindered("an earlier statement renames the table".to_owned()));
    }
    if let Some(obstacle) = facts.obstacles.first() {
        return Ok(Widening::Hindered(explain(obstacle.kind, &obstacle.name)));
    }
    let recipe = Recipe {
        facts: &facts,
        successor: &successor,
        table: qualified(&facts.schema, &facts.table_name),
        old: quote_name(column),
        new: quote_name(&successor),
        trigger: quote_name(&trigger),
        function: qualified(&facts.schema, &default_name(&facts.table_name, &[column.to_owned()], "bigint_sync")),
    };
    let steps = match recipe.steps() {
        Ok(steps) => steps,
        Err(reason) => return Ok(Widening::Hindered(reason)),
    };
    // A question to a person has no room for them.
    if copy.settings.scope == ReviewScope::LargeTables {
        return Ok(Widening::Steps(vec!["the steps that pg_migrate gives with review: true".to_owned()]));
    }
    reviewer.findings.warn(format!(
        "The steps of safer fit the schema as it is now. They make {column} the last column, which matters to SELECT * \
         and to an INSERT that lists no columns."
    ));
    let keys = facts.foreign_keys.iter();
    let narrow: Vec<String> =
        keys.filter_map(|it| Some(format!("{}.{}", it.table, it.narrow_column.as_ref()?))).collect();
    if !narrow.is_empty() {
        reviewer.findings.warn(format!("Widen the columns that refer to it too: {}.", narrow.join(", ")));
    }
    Ok(Widening::Steps(steps))
}

fn explain(kind: ObstacleKind, name: &str) -> String {
    match kind {
        ObstacleKind::Family => "the table is partitioned, typed, a parent or a child".to_owned(),
        ObstacleKind::NameTaken => format!("{name} exists already. Finish the steps that added it"),
        ObstacleKind::Dependent => format!("{name} depends on the column. Drop it first, and make it again afterwards"),
        ObstacleKind::SpecialColumn => "the column is generated, or has privileges or settings of its own".to_owned(),
        ObstacleKind::SpecialIndex => {
            format!("the index {name} is not a plain one on the column. Drop it first, and make it again afterwards")
        }
        ObstacleKind::PartitionedKey => format!("the foreign key {name} involves a partitioned table"),
        ObstacleKind::NotOwner => format!("this role does not own {name}"),
        ObstacleKind::NoCreate => format!("this role may not create a trigger's function in {name}"),
        ObstacleKind::UpdateCode => {
            format!("filling a new column would fire {name} for every row. Limit it to UPDATE OF the present columns")
        }
        ObstacleKind::LaterTrigger => format!("the trigger {name} could change the column after it is copied"),
        ObstacleKind::UncheckedRows => format!("an update of old rows may violate {name}. Validate it first"),
        ObstacleKind::RowSecurity => "row security may hide rows from the update that fills a new column".to_owned(),
        ObstacleKind::Published => format!("the subscribers of {name} would lack a new column"),
        ObstacleKind::NoKey => "batches need a primary key, or a unique one without NULLs".to_owned(),
    }
}

impl Recipe<'_> {
    fn steps(&self) -> std::result::Result<Vec<String>, String> {
        let Self { facts, table, old, new, trigger, function, .. } = self;
        let body = dollar_quoted(&format!("BEGIN NEW.{new} := NEW.{old}; RETURN NEW; END"));
        let check = quote_name(&default_name(&facts.table_name, &[self.successor.to_owned()], "filled"));
        let condition = match facts.is_required {
            true => format!("{new} IS NOT NULL AND {new} = {old}"),
            false => format!("{new} IS NOT DISTINCT FROM {old}"),
        };
        let mut steps = vec![
            self.alter(&format!("ADD COLUMN {new} bigint")),
            format!("CREATE FUNCTION {function}() RETURNS trigger LANGUAGE plpgsql AS {body}"),
            format!(
                "CREATE TRIGGER {trigger} BEFORE INSERT OR UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION {function}()"
            ),
            // A subscription's writes must be copied too.
            self.alter(&format!("ENABLE ALWAYS TRIGGER {trigger}")),
            format!("UPDATE {table} SET {new} = {old} WHERE {new} IS DISTINCT FROM {old} /* with batch_size */"),
        ];
        for index in &facts.indexes {
            steps.push(self.build(index).ok_or_else(|| explain(ObstacleKind::SpecialIndex, &index.name))?);
        }
        steps.push(self.alter(&format!("ADD CONSTRAINT {check} CHECK ({condition}) NOT VALID")));
        steps.push(self.alter(&format!("VALIDATE CONSTRAINT {check}")));
        if facts.is_required {
            steps.push(self.alter(&format!("ALTER COLUMN {new} SET NOT NULL")));
        }
        steps.extend([format!("ANALYZE {table} ({new})"), self.swap(&check)]);
        let keys = facts.foreign_keys.iter().filter(|key| key.is_valid);
        steps
            .extend(keys.map(|key| format!("ALTER TABLE {} VALIDATE CONSTRAINT {}", key.table, quote_name(&key.name))));
        Ok(steps)
    }

    /// None unless the definition has the column's name just once, which is then in its list of columns.
    fn build(&self, index: &ColumnIndex) -> Option<String> {
        let start = [" USING btree (", " USING hash ("].iter().find_map(|method| index.sql.find(method))?;
        let (definition, name) = (&index.sql[start..], &self.facts.printed_name);
        let is_in_name = |character: char| character.is_alphanumeric() || "_$\"".contains(character);
        let parts = definition.match_indices(name).map(|(at, _)| (&definition[..at], &definition[at + name.len()..]));
        let mut parts = parts.filter(|(before, after)| !before.ends_with(is_in_name) && !after.starts_with(is_in_name));
        let (before, after) = parts.next().filter(|_| parts.next().is_none())?;
        let kind = if index.is_unique { "UNIQUE INDEX" } else { "INDEX" };
        let name = quote_name(&self.interim_name(index));
        Some(format!("CREATE {kind} CONCURRENTLY {name} ON {}{before}{}{after}", self.table, self.new))
    }

    /// Long names may differ only in the end that is cut, so the index's place is part of it.
    fn interim_name(&self, index: &ColumnIndex) -> String {
        let place = self.facts.indexes.iter().take_while(|other| other.name != index.name).count();
        default_name(&index.name, &[], &format!("bigint{}", place + 1))
    }

    /// One block, so that it is one transaction in any tool. It changes only the catalog.
    fn swap(&self, check: &str) -> String {
        let Self { facts, table, old, new, trigger, function, .. } = self;
        let mut tables = vec![table.as_str()];
        for key in &facts.foreign_keys {
            if !tables.contains(&key.table.as_str()) {
                tables.push(&key.table);
            }
        }
        let mut steps = vec![
            format!("LOCK TABLE {} IN ACCESS EXCLUSIVE MODE", tables.join(", ")),
            // Even if a step was left out, the old values go only once each has its copy.
            self.alter(&format!("VALIDATE CONSTRAINT {check}")),
            self.alter(&format!("DROP CONSTRAINT {check}")),
            format!("DROP TRIGGER {trigger} ON {table}"),
            format!("DROP FUNCTION {function}()"),
        ];
        for key in &facts.foreign_keys {
            steps.push(format!("ALTER TABLE {} DROP CONSTRAINT {}", key.table, quote_name(&key.name)));
        }
        steps.extend(facts.sequences.iter().flat_map(|sequence| self.release(sequence)));
        steps.push(self.alter(&format!("DROP COLUMN {old}")));
        steps.push(self.alter(&format!("RENAME COLUMN {new} TO {old}")));
        if let Some(name) = &facts.not_null_name {
            let interim = quote_name(&default_name(&facts.table_name, &[self.successor.to_owned()], "not_null"));
            steps.push(self.alter(&format!("RENAME CONSTRAINT {interim} TO {}", quote_name(name))));
        }
        steps.extend(facts.default_sql.iter().map(|sql| self.alter(&format!("ALTER COLUMN {old} SET DEFAULT {sql}"))));
        steps.extend(comment(&format!("COLUMN {table}.{old}"), &facts.comment));
        let identity = facts.identity.as_deref().zip(facts.sequences.iter().find(|it| it.is_identity));
        steps.extend(identity.into_iter().flat_map(|(when, sequence)| self.renew_identity(when, sequence)));
        steps.extend(facts.indexes.iter().flat_map(|index| self.adopt(index)));
        for key in &facts.foreign_keys {
            let (name, sql) = (quote_name(&key.name), key.sql.trim_end_matches(" NOT VALID"));
            steps.push(format!("ALTER TABLE {} ADD CONSTRAINT {name} {sql} NOT VALID", key.table));
            steps.extend(comment(&format!("CONSTRAINT {name} ON {}", key.table), &key.comment));
        }
        let variables = if identity.is_some() { "DECLARE reached bigint; was_used boolean; " } else { "" };
        format!("DO {}", dollar_quoted(&format!("{variables}BEGIN {}; END", steps.join("; "))))
    }

    /// Saves the sequence, or an identity's position, from going with the old column.
    fn release(&self, sequence: &ColumnSequence) -> Vec<String> {
        let ColumnSequence { name, increment, .. } = sequence;
        if sequence.is_identity {
            // Setting the increment that it has keeps other sessions from drawing a value.
            let lock = self.alter(&format!("ALTER COLUMN {} SET INCREMENT BY {increment}", self.old));
            return vec![lock, format!("SELECT last_value, is_called INTO reached, was_used FROM {name}")];
        }
        let owner = if sequence.is_owned { format!(" OWNED BY {}.{}", self.table, self.new) } else { String::new() };
        vec![format!("ALTER SEQUENCE {name} AS bigint{owner}")]
    }

    fn renew_identity(&self, when: &str, sequence: &ColumnSequence) -> Vec<String> {
        let ColumnSequence { name, start, increment, cache, .. } = sequence;
        let mut options = format!("SEQUENCE NAME {name} START WITH {start} INCREMENT BY {increment} CACHE {cache}");
        options.extend(sequence.min.map(|min| format!(" MINVALUE {min}")));
        options.extend(sequence.max.map(|max| format!(" MAXVALUE {max}")));
        options.extend(sequence.cycles.then_some(" CYCLE"));
        let mut steps = vec![
            self.alter(&format!("ALTER COLUMN {} ADD GENERATED {when} AS IDENTITY ({options})", self.old)),
            format!("PERFORM setval({}, reached, was_used)", quote_text(name)),
        ];
        for grant in &sequence.grants {
            let option = if grant.may_grant { " WITH GRANT OPTION" } else { "" };
            steps.push(format!("GRANT {} ON SEQUENCE {name} TO {}{option}", grant.privilege, grant.role));
        }
        steps.extend(comment(&format!("SEQUENCE {name}"), &sequence.comment));
        steps
    }

    /// Gives the new index the name and the duties of the old one.
    fn adopt(&self, index: &ColumnIndex) -> Vec<String> {
        let (schema, name, interim) = (&self.facts.schema, quote_name(&index.name), self.interim_name(index));
        let interim = qualified(schema, &interim);
        // An index keeps the names that its columns had when it was built.
        let mut steps = vec![
            format!("ALTER TABLE {interim} RENAME COLUMN {} TO {}", self.new, self.old),
            format!("ALTER INDEX {interim} RENAME TO {name}"),
        ];
        let constraint = index.constraint.as_ref();
        steps.extend(constraint.map(|kind| self.alter(&format!("ADD CONSTRAINT {name} {kind} USING INDEX {name}"))));
        steps.extend(index.is_replica_identity.then(|| self.alter(&format!("REPLICA IDENTITY USING INDEX {name}"))));
        steps.extend(index.is_clustered.then(|| self.alter(&format!("CLUSTER ON {name}"))));
        steps.extend(comment(&format!("INDEX {}", qualified(schema, &index.name)), &index.comment));
        steps.extend(comment(&format!("CONSTRAINT {name} ON {}", self.table), &index.constraint_comment));
        steps
    }

    fn alter(&self, subcommand: &str) -> String {
        format!("ALTER TABLE {} {subcommand}", self.table)
    }
}

fn comment(object: &str, text: &Option<String>) -> Option<String> {
    text.as_ref().map(|text| format!("COMMENT ON {object} IS {}", quote_text(text)))
}

fn dollar_quoted(body: &str) -> String {
    let mut tag = String::new();
    while body.contains(&format!("${tag}$")) {
        tag.push('x');
    }
    format!("${tag}$ {body} ${tag}$")
}
