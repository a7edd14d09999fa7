//! Finds where a statement stores values, and writes a query that selects those values. It follows none of them:
//! the query's plan does that. The plan of the write itself would leave out ON CONFLICT, MERGE's actions and ALTER TABLE.

use super::command::{AlterTable, ColumnAction, TableAction, Utility};
use super::guard::Statement;
use super::lexer::{Token, TokenKind, tokenize};
use super::names::quote_name;
use super::plpgsql;
use super::shape::{self, Tokens, With};

/// Words in a value that read nothing.
const CONSTANTS: &str = "values null default true false now current_timestamp current_date array interval";

/// Values on their way into columns of one table.
pub struct Transfer {
    /// The parts of the table's name.
    pub table: Vec<String>,
    /// Empty if the statement lists none.
    pub columns: Vec<String>,
    /// The statement creates the table or the column, so columns that it does not list are named by the query.
    pub is_new: bool,
    pub query: String,
}

/// What the transfers of one INSERT, UPDATE or MERGE share.
struct Scope<'a> {
    sql: &'a str,
    table: Vec<String>,
    /// The statement's WITH clause, if it has one.
    with: &'a str,
    from: String,
    functions: &'a [&'a str],
}

/// Leaves out the values that plainly come from no other column. `functions` are those that may read a table.
pub fn transfers(statement: &Statement, functions: &[&str]) -> Vec<Transfer> {
    let mut found = in_statement(statement.text(), &statement.tokens(), functions);
    for each in &statement.command.utilities {
        if let Utility::AlterTable(alter) = &each.utility {
            found.extend(alter.actions().filter_map(|action| altered(alter, action)));
        }
    }
    found
}

fn in_statement(sql: &str, tokens: Tokens, functions: &[&str]) -> Vec<Transfer> {
    let tokens = match shape::explained(tokens) {
        Some((_, false)) => return Vec::new(),
        Some((statement, true)) => statement,
        None => tokens,
    };
    if shape::starts_with(tokens, "do") {
        let bodies = plpgsql::bodies_of_do(&tokens[1..]);
        return bodies.flat_map(|body| in_block(&body.value(), functions)).collect();
    }
    let with = shape::text(sql, &tokens[..tokens.len() - With::of(tokens).main.len()]);
    let mut found = Vec::new();
    for command in shape::commands(tokens) {
        found.extend(new_table(sql, with, command));
        let Some((name, rest)) = shape::target(command) else { continue };
        let mut scope = Scope { sql, table: shape::name_parts(name), with, from: String::new(), functions };
        let rest = shape::before(rest, "returning");
        if command[0].is("insert") {
            scope.add_insert(shape::text(sql, name), rest, &mut found);
        } else if command[0].is("update") {
            scope.add_update(shape::before(&command[1..], "where returning"), &mut found);
        } else if command[0].is("merge") {
            scope.add_merge(shape::before(&command[2..], "returning"), &mut found);
        }
    }
    found
}

/// The transfers that a block's own statements make.
fn in_block(body: &str, functions: &[&str]) -> Vec<Transfer> {
    let tokens = tokenize(body).expect("the guard has lexed this body");
    let statements = plpgsql::pieces(&tokens).into_iter().filter_map(|piece| piece.statement);
    statements.flat_map(|statement| in_statement(body, statement, functions)).collect()
}

impl Scope<'_> {
    fn add_insert(&mut self, name: &str, rest: Tokens, found: &mut Vec<Transfer>) {
        let (alias, rest) = rest.split_at(if shape::starts_with(rest, "as") { rest.len().min(2) } else { 0 });
        let (columns, rest) = column_list(rest);
        let conflict = shape::positions(rest, "on").find(|&at| shape::starts_with(&rest[at..], "on conflict"));
        let (source, conflict) = rest.split_at(conflict.unwrap_or(rest.len()));
        if reads_something(source, &[], self.functions) {
            // A plan shows the expressions of a SELECT, but not those of VALUES.
            let query = match shape::after(source, "values").and_then(shape::group) {
                Some((only_row, [])) => format!("{} SELECT {}", self.with, shape::text(self.sql, only_row)),
                _ => format!("{} {}", self.with, shape::text(self.sql, source)),
            };
            found.push(self.transfer(columns, query));
        }
        if let Some(assignments) = shape::following(conflict, "set") {
            self.from = format!("{name} {}, {name} excluded", shape::text(self.sql, alias));
            self.add_assignments(shape::before(assignments, "where"), found);
        }
    }

    fn add_update(&mut self, rest: Tokens, found: &mut Vec<Transfer>) {
        let Some(after_set) = shape::following(rest, "set") else { return };
        let from = shape::positions(after_set, "from").find(|&at| at > 0 && !after_set[at - 1].is("distinct"));
        self.from = shape::text(self.sql, shape::before(rest, "set")).to_owned();
        if let Some(from) = from {
            self.from += &format!(", {}", shape::text(self.sql, &after_set[from + 1..]));
        }
        self.add_assignments(&after_set[..from.unwrap_or(after_set.len())], found);
    }

    fn add_merge(&mut self, rest: Tokens, found: &mut Vec<Transfer>) {
        let parts = shape::split_outside_case(rest, "when");
        let Some(source) = shape::following(parts[0], "using") else { return };
        let target = shape::text(self.sql, shape::before(parts[0], "using"));
        self.from = format!("{target} JOIN {}", shape::text(self.sql, source));
        for clause in &parts[1..] {
            let [_, action] = shape::split_outside_case(clause, "then")[..] else { continue };
            if let Some(assignments) = shape::after(action, "update set") {
                self.add_assignments(assignments, found);
            } else if let Some((columns, rest)) = shape::after(action, "insert").map(column_list)
                && let Some((values, _)) = shape::group(shape::skip(rest, "values"))
            {
                self.add_values(columns, values, found);
            }
        }
    }

    fn add_assignments(&self, assignments: Tokens, found: &mut Vec<Transfer>) {
        for assignment in shape::split(assignments, ",") {
            let Some(value) = shape::following(assignment, "=") else { continue };
            let Some((columns, _)) = shape::group(assignment) else {
                self.add_values(vec![assignment[0].value()], value, found);
                continue;
            };
            let Some((values, _)) = shape::group(shape::skip(value, "row")) else { continue };
            if shape::starts_with_any(values, "select with") {
                let (with, from, query) = (self.with, &self.from, shape::text(self.sql, values));
                let query = format!("{with} SELECT assigned.* FROM {from}, LATERAL ({query}) assigned");
                found.push(self.transfer(names(columns), query));
            } else {
                self.add_values(names(columns), values, found);
            }
        }
    }

    fn add_values(&self, columns: Vec<String>, values: Tokens, found: &mut Vec<Transfer>) {
        if reads_something(values, if columns.len() == 1 { &columns } else { &[] }, self.functions) {
            let query = format!("{} SELECT {} FROM {}", self.with, shape::text(self.sql, values), self.from);
            found.push(self.transfer(columns, query));
        }
    }

    fn transfer(&self, columns: Vec<String>, query: String) -> Transfer {
        Transfer { table: self.table.clone(), columns, is_new: false, query }
    }
}

/// CREATE TABLE AS, CREATE MATERIALIZED VIEW or SELECT INTO.
fn new_table(sql: &str, with: &str, command: Tokens) -> Option<Transfer> {
    if shape::starts_with(command, "select") {
        let into = shape::find(command, "into")?;
        let options = command[into + 1..].iter().take_while(|word| word.is_any("temp temporary unlogged table"));
        let (name, rest) = shape::dotted_name(&command[into + 1 + options.count()..]);
        let query = format!("{with} {} {}", shape::text(sql, &command[..into]), shape::text(sql, rest));
        return Some(Transfer { table: shape::name_parts(name), columns: Vec::new(), is_new: true, query });
    }
    let rest = shape::after(command, "create")?;
    let options = rest.iter().take_while(|word| word.is_any("global local temp temporary unlogged")).count();
    let rest = shape::after_any(&rest[options..], &["table", "materialized view"])?;
    let (name, rest) = shape::dotted_name(shape::skip(rest, "if not exists"));
    let mut query = shape::following(rest, "as")?;
    let data = shape::positions(query, "with").last().filter(|&at| at > 0 && query[query.len() - 1].is("data"));
    query = &query[..data.filter(|at| at + 3 >= query.len()).unwrap_or(query.len())];
    let query = shape::text(sql, query).to_owned();
    Some(Transfer { table: shape::name_parts(name), columns: column_list(rest).0, is_new: true, query })
}

/// A column that is generated, converted or renamed, or all the columns of a table that gets another name.
fn altered(alter: &AlterTable, action: &TableAction) -> Option<Transfer> {
    let name = &alter.relation.name;
    let moved = |table: Vec<String>| {
        let query = format!("SELECT * FROM {}", alter.relation.sql);
        alter.says_table.then_some(Transfer { table, columns: Vec::new(), is_new: true, query })
    };
    let (column, value, is_new) = match action {
        TableAction::RenameColumn { old, new } => (new, quote_name(old), true),
        TableAction::AddColumn(column) => (&column.name, column.formula.clone()?, true),
        TableAction::AlterColumn(column, ColumnAction::SetType { formula, .. }) => (column, formula.clone()?, false),
        TableAction::RenameTo(new) => return moved([&name.0[..name.0.len() - 1], std::slice::from_ref(new)].concat()),
        TableAction::SetSchema(schema) => return moved(vec![schema.clone(), name.last().to_owned()]),
        _ => return None,
    };
    let query = format!("SELECT {value} FROM {}", alter.relation.sql);
    Some(Transfer { table: name.0.clone(), columns: vec![column.clone()], is_new, query })
}

/// The columns in parentheses at the start, if there are any, and what follows them and OVERRIDING.
fn column_list<'t, 'a>(tokens: Tokens<'t, 'a>) -> (Vec<String>, Tokens<'t, 'a>) {
    let (columns, rest) = match shape::group(tokens) {
        Some((columns, rest)) if !shape::starts_with_any(columns, "select with table (") => (names(columns), rest),
        _ => (Vec::new(), tokens),
    };
    (columns, if shape::starts_with(rest, "overriding") { shape::tail(rest, 3) } else { rest })
}

fn names(list: Tokens) -> Vec<String> {
    shape::split(list, ",").filter_map(|item| item.first().map(Token::value)).collect()
}

/// Whether the value names anything but types, harmless functions and the column that it is stored in.
fn reads_something(value: Tokens, own: &[String], functions: &[&str]) -> bool {
    value.iter().enumerate().any(|(at, token)| {
        let is_type = at > 0 && value[at - 1].is(":");
        let is_alone = value.get(at + 1).is_none_or(|next| !next.is_any(". ("));
        let is_own = is_alone && token.kind != TokenKind::String && own.contains(&token.value());
        let is_function = !token.is_any("select from") && value.get(at + 1).is_some_and(|next| next.is("("));
        token.is_name()
            && !is_type
            && (!is_function || functions.contains(&&*token.value()))
            && !is_own
            && !token.is_any(CONSTANTS)
    })
}
