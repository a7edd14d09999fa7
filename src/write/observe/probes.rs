//! Where to look for a table's changed rows without reading all of it.

use super::clues::Clues;
use super::place::VersionPlace;
use super::queries::VersionReader;
use super::search::TableSearch;
use super::spool::{SpoolSpan, unwritable};
use crate::catalog::preview::{ForeignKey, KeyColumn};
use crate::error::Result;
use crate::sql::names::quote_text;
use crate::write::undo::image::{self, Encoding, Fields};

#[derive(Clone)]
pub enum Probe {
    Everything,
    /// In order.
    Places(Vec<VersionPlace>),
    /// SQL about the row `t`.
    Condition(String),
}

/// Columns of a table whose values are those of a parent's columns: its own foreign key, or the parent's side of one.
struct KeyLink<'a> {
    search: usize,
    is_parent: bool,
    parent: u32,
    parent_columns: Vec<&'a str>,
    columns: Vec<KeyColumn>,
}

/// Adds the probes for what the statements returned. Returns the places of the new versions among that.
pub fn follow_trails(search: &mut TableSearch, clues: &Clues) -> Vec<VersionPlace> {
    let (mut deleted, mut written) = (Vec::new(), Vec::new());
    let mut stores: Vec<u32> = search.stores.iter().map(|store| store.oid).collect();
    stores.sort();
    for trail in &clues.trails {
        let rows = || trail.rows.iter().filter(|(place, _)| stores.binary_search(&place.table).is_ok());
        if trail.is_of_deletes { &mut deleted } else { &mut written }.extend(rows().map(|(place, _)| *place));
        let values = rows().filter_map(|(_, values)| image::fields(values));
        search.old_probes.extend(having(search, &trail.columns, values, clues.encoding));
    }
    for (places, probes) in [(&mut deleted, &mut search.old_probes), (&mut written, &mut search.new_probes)] {
        places.sort();
        probes.extend((!places.is_empty()).then(|| Probe::Places(places.clone())));
    }
    written
}

/// Adds probes to the searches that are not complete: along foreign keys from the rows that were found last, and from
/// the statements' constants and conditions. Returns whether there are any.
pub fn follow_clues(
    searches: &mut [TableSearch],
    foreign_keys: &[ForeignKey],
    reader: &mut VersionReader,
) -> Result<bool> {
    let links = links(searches, foreign_keys);
    let is_open: Vec<bool> = searches.iter().map(|search| !search.was_scanned && !search.is_complete(reader)).collect();
    for to in links.iter().filter(|link| is_open[link.search]) {
        let mut values = Vec::new();
        for from in links.iter().filter(|from| leads(from, to, searches)) {
            let source = &searches[from.search];
            let Some(places) = from.columns.iter().map(|it| source.place_of(&it.name)).collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let old = source.old[source.followed.0..].iter().map(|version| version.image);
            for span in old.chain(source.new[source.followed.1..].iter().map(|version| version.image)) {
                values.push(select(reader, span, &places)?);
            }
        }
        values.sort();
        values.dedup();
        let probe = having(&searches[to.search], &to.columns, values.into_iter(), reader.clues.encoding);
        add(&mut searches[to.search], probe);
    }
    for (search, is_open) in searches.iter_mut().zip(is_open) {
        search.followed = (search.old.len(), search.new.len());
        if is_open && !std::mem::replace(&mut search.has_tried_conditions, true) {
            for index in search.table.indexes.clone().iter().filter(|index| index.is_unique && index.columns.len() == 1)
            {
                let type_oid = search.table.column(&index.columns[0].name).map_or(0, |column| column.base_oid);
                let keys = reader.clues.constants.iter().filter(|text| is_value_of(type_oid, text));
                let probe =
                    having(search, &index.columns, keys.map(|key| vec![Some(key.clone())]), reader.clues.encoding);
                add(search, probe);
            }
            let root = search.stores.first().map(|store| store.root);
            for (_, places) in reader
                .clues
                .conditions
                .iter()
                .filter(|(oid, _)| *oid == search.table.oid || Some(*oid) == root)
                .cloned()
                .collect::<Vec<_>>()
            {
                add(search, Some(Probe::Condition(format!("t.ctid OPERATOR(pg_catalog.=) ANY (ARRAY({places}))"))));
            }
        }
    }
    Ok(searches.iter().any(|search| !search.old_probes.is_empty()))
}

/// Whether the server is sure to read the text as one of the usual types of a key. The numbers are their oids.
fn is_value_of(type_oid: u32, text: &str) -> bool {
    let is_in_uuid =
        |(at, byte): (usize, u8)| if [8, 13, 18, 23].contains(&at) { byte == b'-' } else { byte.is_ascii_hexdigit() };
    match type_oid {
        21 => text.parse::<i16>().is_ok(),
        23 => text.parse::<i32>().is_ok(),
        20 => text.parse::<i64>().is_ok(),
        25 | 1043 => !text.contains('\\'),
        2950 => text.len() == 36 && text.bytes().enumerate().all(is_in_uuid),
        _ => false,
    }
}

fn add(search: &mut TableSearch, probe: Option<Probe>) {
    search.old_probes.extend(probe.clone());
    search.new_probes.extend(probe);
}

fn links<'a>(searches: &[TableSearch], foreign_keys: &'a [ForeignKey]) -> Vec<KeyLink<'a>> {
    let mut links: Vec<KeyLink> = Vec::new();
    for key in foreign_keys {
        for (oid, is_parent) in [(key.parent, true), (key.child, false)] {
            let holds =
                |search: &TableSearch| search.table.oid == oid || search.stores.iter().any(|store| store.oid == oid);
            let Some(search) = searches.iter().position(holds) else { continue };
            let column = |[theirs, schema, own]: &[String; 3]| KeyColumn {
                name: if is_parent { theirs } else { own }.clone(),
                schema: schema.clone(),
            };
            let parent_columns = key.columns.iter().map(|[theirs, _, _]| theirs.as_str()).collect();
            let link = KeyLink {
                search,
                is_parent,
                parent: key.parent,
                parent_columns,
                columns: key.columns.iter().map(column).collect(),
            };
            if !(is_parent && links.iter().any(|known| known.is_parent && known.shares_parent(&link))) {
                links.push(link);
            }
        }
    }
    links
}

impl KeyLink<'_> {
    fn shares_parent(&self, other: &Self) -> bool {
        self.parent == other.parent && self.parent_columns == other.parent_columns
    }
}

/// Cascades lead from parents to children, and triggers often the other way, or to a table of totals that has one row
/// for each parent.
fn leads(from: &KeyLink, to: &KeyLink, searches: &[TableSearch]) -> bool {
    let is_among = |column: &KeyColumn| to.columns.iter().any(|it| it.name == column.name);
    let has_one_row =
        searches[to.search].table.indexes.iter().any(|index| index.is_unique && index.columns.iter().all(is_among));
    from.shares_parent(to) && !std::ptr::eq(from, to) && (from.is_parent || to.is_parent || has_one_row)
}

fn select(reader: &mut VersionReader, image: SpoolSpan, places: &[usize]) -> Result<Fields> {
    let fields = image::fields(&reader.spool.read(image).map_err(unwritable)?).unwrap_or_default();
    Ok(places
        .iter()
        .map(|at| fields.get(*at).cloned().flatten().filter(|_| !image::is_left_out(&fields[*at])))
        .collect())
}

/// The rows that have one of these lists of values in these columns.
fn having(
    search: &TableSearch,
    columns: &[KeyColumn],
    rows: impl Iterator<Item = Fields>,
    encoding: Encoding,
) -> Option<Probe> {
    let mut lists = vec![String::new(); columns.len()];
    for row in rows.filter(|row| row.len() == columns.len() && row.iter().all(Option::is_some)) {
        for (list, value) in lists.iter_mut().zip(&row) {
            let item = image::array([value.as_deref()]);
            list.extend([&item[1..item.len() - 1], ","]);
        }
    }
    lists.first().filter(|list| !list.is_empty())?;
    let (mut sources, mut names, mut values, mut conditions) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    for (at, (wanted, list)) in columns.iter().zip(&lists).enumerate() {
        let column = search.table.column(&wanted.name)?;
        sources.push(format!(
            "pg_catalog.unnest({}::pg_catalog.text[])",
            quote_text(&format!("{{{}}}", &list[..list.len() - 1]))
        ));
        names.push(format!("c{at}"));
        values.push(encoding.comparable(&format!("k.c{at}"), column));
        conditions.push(format!("{} OPERATOR({}.=) k.c{at}", column.comparable("t"), wanted.schema));
    }
    let [sources, names, values] = [sources, names, values].map(|list| list.join(", "));
    // Under row security no index serves a condition with a cast in it, so a subquery casts the values.
    Some(Probe::Condition(format!(
        "EXISTS (SELECT FROM (SELECT {values} FROM ROWS FROM ({sources}) k({names}) OFFSET 0) k({names}) WHERE {})",
        conditions.join(" AND ")
    )))
}
