//! Tables that are named like a keyword.

use crate::db::Transaction;
use crate::error::Result;
use crate::sql::names::text_array;
use serde::Deserialize;

#[derive(Deserialize)]
pub struct KeywordTable {
    pub keyword: String,
    pub schema: String,
    pub name: String,
}

pub fn named_like(transaction: &mut Transaction, keywords: &[String]) -> Result<Vec<KeywordTable>> {
    transaction.look_up(include_str!("keyword_tables.sql"), &[&text_array(keywords.iter().map(String::as_str))])
}
