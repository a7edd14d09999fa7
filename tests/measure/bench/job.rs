//! A whole job on a server 40 ms away, from launch: find the tables, describe two, find their join, and query.
//!
//! Each call follows the last reply at once. Where a peer has no tool for a step, it gets one catalog query.

use crate::line::{DISTANT, Line};
use crate::servers::{COLUMNS, SERVERS, Server, Setup, cells};
use crate::{heading, interleaved, milliseconds};
use serde_json::json;

const TABLES: [&str; 2] = ["customer", "rental"];
const QUERY: &str = "SELECT last_name, count(*) AS rentals FROM customer JOIN rental USING (customer_id) \
                     GROUP BY customer_id ORDER BY 2 DESC LIMIT 10";
const KEYS: &str = "SELECT conrelid::regclass, pg_get_constraintdef(oid) FROM pg_constraint \
                    WHERE contype = 'f' AND conrelid IN ('customer'::regclass, 'rental'::regclass)";
const OVERVIEW: &str = "\
    SELECT relname, ARRAY(SELECT attname || ' ' || format_type(atttypid, atttypmod) FROM pg_attribute \
                          WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns, \
           ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid) AS keys \
    FROM pg_class c WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p', 'v', 'm') AND NOT relispartition";

/// Looks at the schema, and gives the replies.
type Way = fn(usize, &mut Server) -> String;

pub fn compare(setup: &Setup) {
    heading(&[&["A whole job at 40 ms"][..], &COLUMNS].concat());
    let ways: [(&str, Way); 3] = [
        ("A call for each of the five steps", step_by_step),
        ("The fewest calls of each one's own tools", own_tools),
        ("The same, but the peers get one catalog query for all", one_overview),
    ];
    for (name, way) in ways {
        let mut trips = [0.0; SERVERS];
        let times = interleaved(SERVERS, 3, |which, _| {
            let line = Line::to(setup.database, DISTANT);
            let mut time = 0.0;
            trips[which] = line.trips_during(|| {
                let (elapsed, (_server, seen)) = milliseconds(|| {
                    let mut server = setup.start(which, line.port);
                    let seen = way(which, &mut server) + &server.query(QUERY);
                    (server, seen)
                });
                time = elapsed;
                for wanted in ["film_actor", "activebool", "return_date", "rentals"] {
                    assert!(seen.contains(wanted), "{name}: server {which} did not show {wanted}");
                }
            }) as f64;
            time
        });
        println!("| {name} (ms) | {} |\n| Its round trips | {} |", cells(&times, 0), cells(&trips, 0));
    }
}

fn step_by_step(which: usize, server: &mut Server) -> String {
    let mut seen = match which {
        0 => server.call("pg_list_tables", json!({})),
        1 => server.request("resources/list", &json!({})),
        _ => server.call("search_objects", json!({"object_type": "table", "schema": "public"})),
    };
    for table in TABLES {
        seen += &match which {
            0 => server.call("pg_describe_table", json!({"table": table})),
            1 => server.request("resources/read", &json!({"uri": format!("postgres://127.0.0.1/{table}/schema")})),
            _ => server.call(
                "search_objects",
                json!({"object_type": "column", "schema": "public", "table": table, "detail_level": "summary"}),
            ),
        };
    }
    seen + &if which == 0 { server.call("pg_join_path", json!({"tables": TABLES})) } else { server.query(KEYS) }
}

/// `pg_schema` has the tables, their columns and their keys. No tool of a peer's shows a key.
fn own_tools(which: usize, server: &mut Server) -> String {
    if which == 0 { server.call("pg_schema", json!({})) } else { step_by_step(which, server) }
}

fn one_overview(which: usize, server: &mut Server) -> String {
    if which == 0 { own_tools(which, server) } else { server.query(OVERVIEW) }
}
