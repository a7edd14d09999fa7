//! Numbering `?` moves the tokens and the positions that follow it.

use crate::LIMITS;
use fastrand::Rng;
use mcp_postgresql::sql::guard::{Access, Statement, check};

#[test]
fn moved_tokens_read_the_same_as_the_numbered_text() {
    let terms = ["a=?", "?=b", "é = ?::int", "c ?? 'k'", "d???", "e LIKE?", "f(?,?)", "g = /* é */ 1", "?IS NULL"];
    let mut rng = Rng::with_seed(3);
    for _ in 0..500 {
        let chosen: Vec<&str> = (0..rng.usize(1..12)).map(|_| rng.choice(terms).unwrap()).collect();
        let sql = format!("; WITH w AS (SELECT?) UPDATE t SET v=?FROM w WHERE {} ;", chosen.join(" AND "));
        let moved = check(&sql, sql.replace("??", "").matches('?').count(), Access::Write, &LIMITS).unwrap();
        let lexed = check(moved.text(), 0, Access::Write, &LIMITS).unwrap();
        assert_eq!(moved.text(), lexed.text());
        assert_eq!(format!("{:?}", moved.command), format!("{:?}", lexed.command), "{sql}");
    }
}

#[test]
fn positions_under_explain_are_the_callers() {
    let statement = Statement::explain("; SELECT 'é', ?, j ?? 'k' LIMIT? x; -- done", 2, "COSTS", &LIMITS).unwrap();
    assert_eq!(statement.text(), "EXPLAIN (COSTS)   SELECT 'é', $1, j ? 'k' LIMIT $2 x");
    let positions = [16, 19, 31, 35, 39, 52, 53].map(|position| statement.original_position(position));
    assert_eq!(positions, [None, Some(3), Some(15), Some(18), Some(23), Some(34), Some(35)]);
}
