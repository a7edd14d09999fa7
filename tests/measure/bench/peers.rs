//! Us, two other servers and a bare driver call, side by side.

use crate::line::{DISTANT, Line};
use crate::servers::{COLUMNS, SERVERS, Server, Setup, cells};
use crate::{heading, interleaved, milliseconds};

pub const RENTALS: &str = "SELECT * FROM rental ORDER BY rental_id LIMIT 200";
const IN_A_ROW: usize = 20;

pub fn compare(setup: &Setup) {
    let port = setup.database.cluster.port;
    let lookup = |round: usize| format!("SELECT * FROM customer WHERE customer_id = {}", 1 + round % 599);
    let connect = || postgres::Client::connect(&setup.url(port), postgres::NoTls).unwrap();
    heading(&[&["Measure"][..], &COLUMNS, &["Bare driver"]].concat());

    let launch = interleaved(SERVERS + 1, 15, |which, round| match which {
        SERVERS => milliseconds(|| connect().simple_query(&lookup(round)).unwrap()).0,
        _ => {
            milliseconds(|| {
                let mut server = setup.start(which, port);
                server.query(&lookup(round));
                server
            })
            .0
        }
    });
    row("Launch to first query answered (ms)", &launch, 1);

    let mut servers: Vec<Server> = (0..SERVERS).map(|which| setup.start(which, port)).collect();
    let mut driver = connect();
    let mut time = |rounds, calls: usize, sql: &dyn Fn(usize) -> String| {
        interleaved(SERVERS + 1, rounds, |which, round| {
            let call = |sql: String| match which {
                SERVERS => milliseconds(|| driver.simple_query(&sql).unwrap()).0,
                _ => milliseconds(|| servers[which].query(&sql)).0,
            };
            (0..calls).map(|step| sql(round * calls + step)).map(call).sum::<f64>() / calls as f64
        })
    };
    // An agent's session makes few calls. Node compiles hot code as it goes, so a long one is measured too.
    let (one_row, many_rows) = (time(301, 1, &lookup), time(301, 1, &|_| RENTALS.into()));
    let back_to_back = time(101, IN_A_ROW, &lookup);
    let warmed_up = time(1001, 1, &lookup);
    row("Peak memory (MB)", &servers.iter().map(Server::peak).collect::<Vec<_>>(), 1);
    row("One-row lookup, first 301 calls (ms)", &one_row, 3);
    row("200 rows of `rental` (ms)", &many_rows, 2);
    row(
        "Characters for those rows",
        &servers.iter_mut().map(|server| characters(&server.query(RENTALS))).collect::<Vec<_>>(),
        0,
    );
    row("One-row lookup, after 2,600 calls (ms)", &warmed_up, 3);
    row("One-row lookup, 20 back to back (ms each)", &back_to_back, 3);

    at_a_distance(setup, &lookup);

    let (mut sizes, mut peaks) = ([0.0; SERVERS], [0.0; SERVERS]);
    let accident = interleaved(SERVERS, 1, |which, _| {
        let mut server = setup.start(which, port);
        server.query("SELECT 1");
        let (time, reply) = milliseconds(|| server.query("SELECT * FROM million"));
        (sizes[which], peaks[which]) = (characters(&reply), server.peak());
        time
    });
    row("Million-row SELECT (ms)", &accident, 1);
    row("Million-row SELECT, characters", &sizes, 0);
    row("Million-row SELECT, peak memory (MB)", &peaks, 1);
}

fn at_a_distance(setup: &Setup, lookup: &dyn Fn(usize) -> String) {
    let [mut time, mut alone, mut back_to_back] = [[0.0; SERVERS]; 3];
    for which in 0..SERVERS {
        let line = Line::to(setup.database, DISTANT);
        let mut server = setup.start(which, line.port);
        server.query(&lookup(0));
        line.settle();
        let (elapsed, trips) = milliseconds(|| line.trips_during(|| drop(server.query(&lookup(1)))));
        (time[which], alone[which]) = (elapsed, trips as f64);
        // These follow that call at once, so each pays for the reset of the one before it.
        let trips = line.trips_during(|| (0..IN_A_ROW).for_each(|round| drop(server.query(&lookup(round)))));
        back_to_back[which] = trips as f64 / IN_A_ROW as f64;
    }
    row("One-row lookup at 40 ms (ms)", &time, 0);
    row("Round trips before the reply", &alone, 0);
    row("Round trips back to back, with the reset", &back_to_back, 1);
}

fn row(measure: &str, figures: &[f64], decimals: usize) {
    let driver = figures.get(SERVERS).map(|figure| format!("{figure:.decimals$}")).unwrap_or_default();
    println!("| {measure} | {} | {driver} |", cells(figures, decimals));
}

fn characters(reply: &str) -> f64 {
    let reply: serde_json::Value = serde_json::from_str(reply).unwrap();
    reply["result"]["content"][0]["text"].as_str().unwrap().chars().count() as f64
}
