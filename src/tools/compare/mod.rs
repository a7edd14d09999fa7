mod row_report;
mod rows;

use super::shared::arguments::{OTHER_SERVER, Shape, optional};
use super::shared::masked_description;
use super::shared::servers;
use super::{Call, Effect, Tool};
use crate::compare::{self, ComparedMigration, ComparedSides, Comparison};
use crate::db::Session;
use crate::error::{Error, Result};
use crate::output::{difference, export, migration, size};
use crate::secrets::Outlet;
use serde_json::{Value, json};

const MOST_VERSION_DEFAULTS: usize = 10;
const OTHER_VERSIONS: &str = "The versions differ, and may print the same expression in different words.";

pub const TOOL: Tool = Tool {
    name: "pg_compare",
    description: "What differs between this database and another: their schemas, or a table's rows. null: absent there.",
    effect: Effect::MayWriteFile,
    arguments: &[
        OTHER_SERVER,
        optional("other_database", Shape::Text, "To compare"),
        optional("schema", Shape::Text, "Default: all"),
        optional("other_schema", Shape::Text, "Default: schema"),
        optional("migration", Shape::Flag, "Give SQL that makes this like the other"),
        optional("table", Shape::Text, "Compare its rows"),
    ],
    handler,
};

fn handler(call: &Call, session: &mut Session) -> Result<Value> {
    // The other side may need the very connection that the previous call has left open.
    session.release_inherited();
    let other_target = servers::other(call, TOOL.name, "other_server")?;
    let mut other = other_target.session_beside(session);
    if let Some(database) = call.arguments.text("other_database") {
        other.use_database(database);
    }
    call.journal.note(|line| line.other = Some((other_target.name.clone(), other.database().to_owned())));
    let targets = [call.target, other_target];
    let mut labels = [(call.target, session.database()), (other_target, other.database())].map(|(target, database)| {
        if call.targets.are_several() { format!("{}/{database}", target.name) } else { database.to_owned() }
    });
    let table = call.arguments.text("table");
    if table.is_some() && call.arguments.flag("migration") {
        return Err(Error::arguments("table compares rows, and migration covers only definitions. Give one of them."));
    }
    let schemas = match (call.arguments.text("schema"), call.arguments.text("other_schema")) {
        _ if table.is_some() => None,
        (None, Some(_)) => return Err(Error::arguments("other_schema needs schema, which names this side's.")),
        (schema, other) => schema.map(|schema| [schema, other.unwrap_or(schema)]),
    };
    if let Some(schemas) = schemas.filter(|[this, other]| this != other) {
        labels = [0, 1].map(|side| format!("{}.{}", labels[side], crate::rows::cut(schemas[side], 64)));
    }
    if labels[0] == labels[1] && table.is_none() {
        return Err(same_sides(call, &labels[0]));
    }
    // A server with an audit file of its own has every read of it on record there.
    let mirrored = (other_target.audit != call.target.audit).then(|| {
        let mirrored = Call::new(TOOL.name, call.targets, Some(other_target), call.caller, &other);
        mirrored.journal.note(|line| line.other = Some((call.target.name.clone(), session.database().to_owned())));
        mirrored
    });
    let compared = ComparedSides { labels: &labels, schemas };
    let outlets = targets.map(|target| Outlet::new(&target.config.masks));
    let result = if let Some(table) = table {
        rows::compare(call, session, other, &rows::TableSides { table, labels: &labels, outlets })
    } else if call.arguments.flag("migration") {
        compare::migrate(session, other, compared).and_then(|it| report_migration(call, &it, &labels, outlets))
    } else {
        compare::run(session, other, compared).map(|it| report(&it, &labels, outlets, call.budget()))
    };
    if let Some(mirrored) = mirrored {
        mirrored.finish_journal(result.as_ref().err(), session);
    }
    result.map_err(
        |error| {
            if other_target.name == call.target.name { error } else { other_target.with_own_settings(error) }
        },
    )
}

fn same_sides(call: &Call, label: &str) -> Error {
    let arguments = if call.targets.are_several() { "other_server or other_database" } else { "other_database" };
    Error::arguments(format!("Both sides are {}", crate::rows::cut(label, 130)))
        .hint(format!("Name another one in {arguments}, or give schema and other_schema."))
}

/// A script is given whole and exact or not at all, since a cut or masked one would still run.
fn report_migration(
    call: &Call,
    compared: &ComparedMigration,
    labels: &[String; 2],
    outlets: [Outlet; 2],
) -> Result<Value> {
    let ComparedMigration { migration, target, known_by_name } = compared;
    let script = migration::script(migration);
    let mut result = json!({"this": labels[0], "other": labels[1], "migration": script});
    migration::add_cautions(&mut result, migration);
    if !known_by_name.is_empty() {
        result["compared_by_name_only"] = json!(known_by_name);
    }
    let holds_secret = outlets.into_iter().any(|outlet| {
        migration.steps.iter().any(|step| outlet.sql(&step.sql) != step.sql)
            || outlet.text(&script) != script
            || masked_description::secret_texts(target, outlet).iter().any(|text| script.contains(*text))
    });
    let problem = match () {
        _ if holds_secret => "holds a masked value",
        _ if size::chars(&result) > call.budget() => "does not fit in a result",
        _ => return Ok(result),
    };
    let Some(directory) = &call.config.export_dir else {
        return Err(Error::refused(format!("The migration {problem}."))
            .hint("With PG_EXPORT_DIR set, it is written to a file there. Or pass schema, to take one at a time."));
    };
    let path = export::write_script(directory, &(migration::omissions_as_comments(migration) + &script))?;
    result.as_object_mut().map(|members| members.shift_remove("migration"));
    result["file"] = path.to_string_lossy().into();
    result["note"] =
        format!("The migration {problem}, so it is in the file. pg_migrate reads files in PG_SCRIPT_DIR.").into();
    Ok(result)
}

fn report(comparison: &Comparison, labels: &[String; 2], outlets: [Outlet; 2], budget: usize) -> Value {
    let Comparison { differences, versions, known_by_name } = comparison;
    let entries = |list: &[_]| list.iter().map(|it| difference::to_json(it, outlets)).collect::<Vec<_>>();
    let kept = entries(&differences.kept);
    let mut of_versions = entries(&differences.of_versions);
    of_versions.truncate(MOST_VERSION_DEFAULTS);
    let total: usize = differences.counts.values().sum();
    let with_first = |shown: usize| {
        let covered: usize = differences.kept[..shown].iter().map(|it| 1 + it.more_objects).sum();
        let mut result = json!({"this": labels[0], "other": labels[1], "differences": kept[..shown]});
        if covered < total {
            result["differences_omitted"] = (total - covered).into();
            result["counts"] = json!(differences.counts);
            result["hint"] = "The least important were cut. Pass schema to see one at a time.".into();
        }
        if versions[0] != versions[1] {
            result["versions"] = json!(versions);
            if total > 0 {
                result["note"] = OTHER_VERSIONS.into();
            }
        }
        if !of_versions.is_empty() {
            result["version_defaults"] = of_versions.clone().into();
        }
        if of_versions.len() < differences.of_versions.len() {
            result["version_defaults_omitted"] = (differences.of_versions.len() - of_versions.len()).into();
        }
        if !known_by_name.is_empty() {
            result["compared_by_name_only"] = json!(known_by_name);
        }
        result
    };
    let fits = |shown| size::chars(&with_first(shown)) <= budget;
    // At least one, since an empty list would say that the schemas match.
    let most_that_fit = || size::largest_fitting(kept.len(), fits).unwrap_or(0).max(1).min(kept.len());
    with_first(if fits(kept.len()) { kept.len() } else { most_that_fit() })
}
