//! Reads a catalog query's row, which comes as JSON, into a record.
//!
//! serde_json alone would compile a parser into each of our many records, which takes hundreds of kB. Here one
//! function finds the members, and a record only takes them in the order of its fields.
//!
//! A field that the row lacks is None or its default. If it is a record itself, it is read from the same row.

use crate::error::{Error, Kind, Result};
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, SeqAccess, Visitor};

type Parsed<T> = serde_json::Result<T>;

pub(super) fn record<T: DeserializeOwned>(json: &str) -> Result<T> {
    T::deserialize(Json::of(json)).map_err(unexpected_shape)
}

fn unexpected_shape(error: serde_json::Error) -> Error {
    Error::new(Kind::Sql, format!("This server's catalog has an unexpected shape: {error}"))
        .hint("Query the catalog with pg_query instead.")
}

/// A value's text. For a member that is absent, the text of the object that lacks it.
#[derive(Clone, Copy)]
struct Json<'a> {
    text: &'a str,
    is_absent: bool,
}

/// The items of an array, or the members of an object.
struct Parts<'a>(std::vec::IntoIter<Json<'a>>);

impl<'a> Json<'a> {
    fn of(text: &'a str) -> Self {
        Self { text, is_absent: false }
    }

    fn own_text(self) -> &'a str {
        if self.is_absent { "null" } else { self.text }
    }

    fn parser(self) -> serde_json::Deserializer<serde_json::de::StrRead<'a>> {
        serde_json::Deserializer::from_str(self.own_text())
    }

    #[inline(never)]
    fn items(self) -> Parsed<Parts<'a>> {
        let mut items = Vec::new();
        split(self.own_text(), b'[', |item| items.push(Self::of(item)))?;
        Ok(Parts(items.into_iter()))
    }

    #[inline(never)]
    fn members(self, names: &'static [&'static str]) -> Parsed<Parts<'a>> {
        if self.text.starts_with('[') {
            return self.items();
        }
        let (mut places, mut name) = (vec![Self { is_absent: true, ..self }; names.len()], None);
        split(self.text, b'{', |piece| match name.take() {
            None => name = piece.get(1..piece.len() - 1),
            Some(name) => {
                if let Some(place) = names.iter().position(|wanted| *wanted == name) {
                    places[place] = Self::of(piece);
                }
            }
        })?;
        Ok(Parts(places.into_iter()))
    }
}

/// Gives an array's items, or an object's names and values by turns. The server wrote the text, so it is well formed.
/// serde_json would check each part again at every level, which takes most of the time on a large catalog.
fn split<'a>(text: &'a str, opening: u8, mut take: impl FnMut(&'a str)) -> Parsed<()> {
    let bytes = text.as_bytes();
    if bytes.is_empty() || bytes[0] != opening {
        return Err(serde::de::Error::custom(format!("expected {}", char::from(opening))));
    }
    let (mut start, mut at, mut depth) = (1, 1, 0_usize);
    while at < bytes.len() {
        match bytes[at] {
            b'"' => {
                at += 1;
                while at < bytes.len() && bytes[at] != b'"' {
                    at += if bytes[at] == b'\\' { 2 } else { 1 };
                }
            }
            b'[' | b'{' => depth += 1,
            b']' | b'}' if depth > 0 => depth -= 1,
            b',' | b':' | b']' | b'}' if depth == 0 => {
                let piece = text[start..at].trim_ascii();
                if !piece.is_empty() {
                    take(piece);
                }
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    Ok(())
}

impl<'a> SeqAccess<'a> for Parts<'a> {
    type Error = serde_json::Error;

    #[inline(never)]
    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Parsed<Option<S::Value>> {
        let Some(part) = self.0.next() else { return Ok(None) };
        match seed.deserialize(part) {
            Err(_) if part.is_absent => Ok(None),
            value => value.map(Some),
        }
    }

    /// It gives each list no spare room. Most have one item, and a large database has very many.
    fn size_hint(&self) -> Option<usize> {
        Some(self.0.len())
    }
}

/// What has no fields is left to serde_json.
macro_rules! parse_whole {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Parsed<V::Value> {
            self.parser().$method(visitor)
        }
    )*};
}

impl<'a> Deserializer<'a> for Json<'a> {
    type Error = serde_json::Error;

    parse_whole! {
        deserialize_any deserialize_bool deserialize_char deserialize_string deserialize_map deserialize_f64
        deserialize_i16 deserialize_i32 deserialize_i64 deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        i8 f32 str bytes byte_buf unit unit_struct newtype_struct tuple_struct identifier ignored_any
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Parsed<V::Value> {
        if self.own_text() == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Parsed<V::Value> {
        visitor.visit_seq(&mut self.items()?)
    }

    fn deserialize_tuple<V: Visitor<'a>>(self, _: usize, visitor: V) -> Parsed<V::Value> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Parsed<V::Value> {
        visitor.visit_seq(&mut self.members(fields)?)
    }

    fn deserialize_enum<V: Visitor<'a>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Parsed<V::Value> {
        self.parser().deserialize_enum(name, variants, visitor)
    }
}
