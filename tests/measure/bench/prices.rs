//! What each guarantee of a read costs. The bare driver sends the statements that the binary sent, a part at a time.

use crate::peers::RENTALS;
use crate::support::cluster::{Database, driver};
use crate::{heading, interleaved, milliseconds};

const LOOKUP: &str = "SELECT * FROM customer WHERE customer_id = 5";
const STAGES: [&str; 4] = [
    "The statement alone",
    "In a read-only transaction, and proved to be one statement",
    "And printed, cut and bounded by the server",
    "And with the facts for masks and `row_security`",
];

/// What the binary sends for one read.
struct Sent {
    statement: &'static str,
    begin: String,
    wrapper: String,
    /// What follows the wrapper in a connection's first read, its second and its third.
    questions: Vec<String>,
}

pub fn measure(database: &Database) {
    let connect = || driver(database.cluster.port, &database.name);
    let (lookup, rentals) = (Sent::of(database, LOOKUP), Sent::of(database, RENTALS));
    let warm = |sent: &Sent| {
        let mut clients: Vec<_> = STAGES.iter().map(|_| connect()).collect();
        clients[3].batch_execute(&sent.questions[1]).unwrap();
        interleaved(STAGES.len(), 1001, |stage, _| sent.replay(&mut clients[stage], stage, 2))
    };
    let first = interleaved(STAGES.len(), 41, |stage, _| lookup.replay(&mut connect(), stage, 0));
    let (one_row, many_rows) = (warm(&lookup), warm(&rentals));
    heading(&["The bare driver sends", "Lookup (ms)", "200 rows (ms)", "A connection's first lookup (ms)"]);
    for (stage, name) in STAGES.iter().enumerate() {
        println!("| {name} | {:.2} | {:.2} | {:.1} |", one_row[stage], many_rows[stage], first[stage]);
    }
}

impl Sent {
    fn of(database: &Database, statement: &'static str) -> Self {
        let logged = database.cluster.log().len();
        let mut client = database.launch().env("PGOPTIONS", "-c log_statement=all").start();
        for _ in 0..3 {
            client.query(statement);
            client.finish_earlier_calls();
        }
        // The log indents the further lines of a statement.
        let log = database.cluster.log()[logged..].replace("\n\t", " ");
        let texts: Vec<&str> = log.lines().filter_map(|line| Some(line.split_once("statement: ")?.1)).collect();
        let begin = texts.iter().rfind(|text| text.starts_with("BEGIN")).unwrap().to_string();
        let reads = texts.iter().filter(|text| text.contains(statement));
        let (wrappers, questions): (Vec<_>, Vec<_>) = reads.map(|text| text.split_once(';').unwrap()).unzip();
        let questions = questions.into_iter().map(str::to_owned).collect();
        Self { statement, begin, wrapper: wrappers[0].to_owned(), questions }
    }

    /// The milliseconds until the rows have come. `read` counts the connection's earlier reads.
    fn replay(&self, client: &mut postgres::Client, stage: usize, read: usize) -> f64 {
        let sql = match stage {
            0 | 1 => self.statement.to_owned(),
            2 => self.wrapper.clone(),
            _ => format!("{};{}", self.wrapper, self.questions[read]),
        };
        let (time, _) = milliseconds(|| {
            let prepared = (stage > 0).then(|| {
                client.simple_query(&self.begin).unwrap();
                client.prepare(self.statement).unwrap()
            });
            (client.simple_query(&sql).unwrap(), prepared)
        });
        if stage > 0 {
            client.batch_execute("ROLLBACK").unwrap();
        }
        time
    }
}
