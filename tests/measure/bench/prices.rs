//! What each guarantee of a read costs. The bare driver sends the text that the binary sent, a part at a time.

use crate::peers::RENTALS;
use crate::support::cluster::{Database, driver};
use crate::{heading, interleaved, milliseconds};

const LOOKUP: &str = "SELECT * FROM customer WHERE customer_id = 5";
const STAGES: [&str; 4] = [
    "The statement alone",
    "In a read-only transaction, with our settings",
    "And printed and bounded by the server, with its columns' types",
    "And screened for masks and `row_security`",
];

pub fn measure(database: &Database) {
    let connect = || driver(database.cluster.port, &database.name);
    let (lookup, rentals) = (stages(database, LOOKUP), stages(database, RENTALS));
    let warm = |texts: &[String; 4]| {
        let mut clients: Vec<_> = STAGES.iter().map(|_| connect()).collect();
        interleaved(STAGES.len(), 1001, |stage, _| replay(&mut clients[stage], &texts[stage]))
    };
    let first = interleaved(STAGES.len(), 41, |stage, _| replay(&mut connect(), &lookup[stage]));
    let (one_row, many_rows) = (warm(&lookup), warm(&rentals));
    heading(&["The bare driver sends", "Lookup (ms)", "200 rows (ms)", "A connection's first lookup (ms)"]);
    for (stage, name) in STAGES.iter().enumerate() {
        println!("| {name} | {:.2} | {:.2} | {:.1} |", one_row[stage], many_rows[stage], first[stage]);
    }
}

/// The text of each stage, cut from what the server has logged.
fn stages(database: &Database, statement: &str) -> [String; 4] {
    let logged = database.cluster.log().len();
    database.launch().env("PGOPTIONS", "-c log_statement=all").start().query(statement);
    // The log indents the further lines of a statement.
    let log = database.cluster.log()[logged..].replace("\n\t", " ");
    let mut texts = log.lines().filter_map(|line| Some(line.split_once("statement: ")?.1));
    // What stands before the first semicolon is a comment.
    let whole = texts.find(|text| text.contains(statement)).unwrap().split_once(';').unwrap().1;
    let begin = whole.split_once("WITH \"mcp rows\"").unwrap().0;
    let (before_screen, rest) = whole.split_once("(SELECT pg_catalog.json_agg").unwrap();
    let after_screen = rest.split_once("page.total IS NOT NULL)").unwrap().1;
    [statement.into(), format!("{begin}{statement}"), format!("{before_screen}NULL{after_screen}"), whole.into()]
}

/// The milliseconds until the rows have come.
fn replay(client: &mut postgres::Client, sql: &str) -> f64 {
    let (time, _) = milliseconds(|| client.simple_query(sql).unwrap());
    if sql.starts_with("BEGIN") {
        client.batch_execute("ROLLBACK").unwrap();
    }
    time
}
