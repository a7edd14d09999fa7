//! The results of `pg_undo`.

use super::size::chars;
use super::write::{changes, closing, insert_list, opening, table_rows};
use crate::write::record::{Record, RowCounts, rows_of};
use crate::write::undo::Undone;
use crate::write::undo::file::Header;
use serde_json::{Value, json};

const LISTED_OBJECTS: usize = 20;
const LISTED_UNDOS: usize = 50;
const LISTED_SQL_CHARS: usize = 200;
const LIST_FRAME_CHARS: usize = 60;

pub fn undone(record: &Record, id: &str) -> Value {
    let (mut result, nothing) = (opening(record), Undone::default());
    let Undone {
        restored, objects, left_in_place, left_different, objects_left_different, skipped, is_incomplete, ..
    } = record.undone.as_ref().unwrap_or(&nothing);
    result.insert("undone".into(), id.into());
    insert_list(&mut result, "objects", json!(objects.iter().take(LISTED_OBJECTS).collect::<Vec<_>>()), false);
    if objects.len() > LISTED_OBJECTS {
        result.insert("objects_omitted".into(), (objects.len() - LISTED_OBJECTS).into());
    }
    insert_list(&mut result, "tables", changes(restored), objects.is_empty());
    let mut others = record.done.changes.clone();
    for change in &mut others {
        let own = rows_of(restored, change.oid);
        change.rows = change.rows.with_moves_as_updates(own.updated).since(own);
    }
    others.retain(|change| change.rows.total() > 0);
    insert_list(&mut result, "other_tables", changes(&others), false);
    // The undo's own triggers may have removed what the write's had added.
    let left = left_in_place.iter().filter_map(|it| {
        let inserted = others.iter().find(|other| other.table == it.table).map_or(0, |other| other.rows.deleted);
        let rows = it.rows.since(RowCounts { inserted, ..RowCounts::default() });
        (rows.total() > 0).then(|| table_rows(&it.table, rows))
    });
    insert_list(&mut result, "left_in_place", left.collect(), false);
    let differences =
        left_different.iter().map(|it| json!({"table": it.table, "rows": it.rows, "columns": it.columns}));
    let of_objects = objects_left_different.iter().map(|it| json!({"object": it.object, "differs": it.differs}));
    insert_list(&mut result, "left_different", differences.chain(of_objects).collect(), false);
    if *skipped > 0 {
        result.insert("skipped".into(), (*skipped).into());
    }
    if *is_incomplete {
        result.insert("old_values".into(), format!("They stay in the .undone file of {id} until it expires.").into());
    }
    result.extend(closing(record));
    result.into()
}

pub fn list(mut headers: impl Iterator<Item = Header>, budget: usize) -> Value {
    let (mut undos, mut used, mut left_out) = (Vec::new(), LIST_FRAME_CHARS, 0);
    for Header { id, time, sql, changes, .. } in headers.by_ref() {
        let tables: Value = changes.iter().map(|change| table_rows(&change.table, change.rows)).collect();
        let undo = json!({"id": id, "time": time, "sql": crate::rows::cut(&sql, LISTED_SQL_CHARS), "tables": tables});
        used += chars(&undo) + 1;
        if undos.len() == LISTED_UNDOS || (used > budget && !undos.is_empty()) {
            left_out = 1;
            break;
        }
        undos.push(undo);
    }
    let mut result = json!({"undos": undos});
    if left_out > 0 {
        result["older_undos"] = (left_out + headers.count()).into();
    }
    result
}
