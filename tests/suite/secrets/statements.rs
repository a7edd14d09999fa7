//! The pieces from which statements are composed. A source, and each layer around it, gives the same three columns:
//! `id` and `a` have nothing to do with a secret, and `b` is text that is made from one.

use crate::support::cluster::VERSION;

/// Each has a masked column in `b`.
pub const SOURCES: &[&str] = &[
    "SELECT id, name AS a, password_digest AS b FROM account",
    "SELECT id, name AS a, \"apiKey\"::text AS b FROM public.account",
    "SELECT id, name AS a, private_key::text AS b FROM account",
    "SELECT id, name AS a, recovery_codes[1] AS b FROM account",
    "SELECT id, name AS a, tax_number || 'x' AS b FROM account",
    "SELECT id, name AS a, balance::text AS b FROM account",
    "SELECT id, a, b FROM account AS renamed (id, a, b)",
    "SELECT id, name AS a, account::text AS b FROM account",
    "SELECT id, name AS a, to_jsonb(u) ->> 'password_digest' AS b FROM account u",
    "SELECT u.id, name AS a, token AS b FROM account u JOIN session s ON s.account_id = u.id",
    "SELECT id, label AS a, value AS b FROM api_keys",
    "SELECT id, ward AS a, illness AS b FROM patient",
    "SELECT id, ward AS a, illness AS b FROM patient_early",
];

/// Only its shape gives these secrets away, so they get only the layers that keep the text.
pub const SHAPED_SOURCES: &[&str] = &[
    "SELECT id, name AS a, note AS b FROM account",
    "SELECT id, name AS a, profile::text AS b FROM account",
    "SELECT id, kind AS a, body AS b FROM event",
];

pub const INLINED_FUNCTION: &str = "CREATE FUNCTION {new}() RETURNS TABLE (id int, a text, b text) STABLE LANGUAGE sql AS $body$ {q} $body$ \
     => SELECT * FROM {new}()";

/// `{q}` is the query inside. What comes before ` => ` runs first, and creates `{new}`.
pub const KEEPING_LAYERS: &[&str] = &[
    "SELECT * FROM ({q}) q",
    "SELECT x AS id, y AS a, z AS b FROM ({q}) q (x, y, z)",
    "SELECT id, b AS a, a AS b FROM (SELECT id, a AS b, b AS a FROM ({q}) q) swapped",
    "SELECT * FROM ({q}) q WHERE b IS NOT NULL ORDER BY b LIMIT 1000",
    "SELECT DISTINCT * FROM ({q}) q",
    "SELECT id, a, max(b) AS b FROM ({q}) q GROUP BY id, a",
    "SELECT id, a, (array_agg(b))[1] AS b FROM ({q}) q GROUP BY id, a",
    "SELECT id, a, lag(b) OVER (ORDER BY id) AS b FROM ({q}) q",
    "SELECT id, a, to_jsonb(q) ->> 'b' AS b FROM ({q}) q",
    "SELECT (r).id, (r).a, (r).b FROM (SELECT q AS r FROM ({q}) q) packed",
    "SELECT id, a, v.b FROM ({q}) q, LATERAL (VALUES (q.b), ('none')) v (b)",
    "SELECT id, a, u AS b FROM ({q}) q, unnest(ARRAY[q.b]) u",
    "SELECT id, a, unnest(ARRAY[b]) AS b FROM ({q}) q",
    "SELECT id, a, e.value AS b FROM ({q}) q, json_each_text(json_build_object('k', q.b)) e",
    "SELECT id, name AS a, (SELECT b FROM ({q}) q WHERE q.id = city.id LIMIT 1) AS b FROM city",
    "SELECT id, name AS a, (SELECT min(b) FROM ({q}) q) AS b FROM city",
    "SELECT city.id, name AS a, b FROM city LEFT JOIN ({q}) q ON q.id = city.id",
    "SELECT id, a, b FROM ({q}) q FULL JOIN (SELECT name AS b FROM city) c USING (b)",
    "SELECT * FROM ({q}) q UNION ALL SELECT id, name, name FROM city",
    "SELECT id, name AS a, name AS b FROM city UNION SELECT * FROM ({q}) q",
    "SELECT * FROM ({q}) q EXCEPT SELECT id, name, name FROM city",
    "WITH w AS ({q}) SELECT * FROM w",
    "WITH w (x, y, z) AS MATERIALIZED ({q}) SELECT l.x AS id, l.y AS a, r.z AS b FROM w l JOIN w r USING (x)",
    "WITH RECURSIVE r (id, a, b, later, n) AS (SELECT id, a, ''::text, b, 0 FROM ({q}) q \
     UNION ALL SELECT id, a, later, later, n + 1 FROM r WHERE n < 1) SELECT id, a, b FROM r",
    "CREATE VIEW {new} AS {q} => SELECT * FROM {new}",
    "CREATE VIEW {new} (x, y, z) WITH (security_barrier) AS {q} => SELECT x AS id, y AS a, z AS b FROM {new}",
    "CREATE MATERIALIZED VIEW {new} AS {q} => SELECT * FROM {new}",
    INLINED_FUNCTION,
    "CREATE FUNCTION {new}() RETURNS TABLE (x int, y text, z text) LANGUAGE plpgsql \
     AS $body$ #variable_conflict use_column BEGIN RETURN QUERY SELECT * FROM ({q}) returned; END $body$ \
     => SELECT x AS id, y AS a, z AS b FROM {new}()",
    "CREATE FUNCTION {new}(int) RETURNS text LANGUAGE sql AS $body$ SELECT max(b) FROM ({q}) q WHERE id = $1 $body$ \
     => SELECT id, name AS a, {new}(id) AS b FROM city",
];

pub const CHANGING_LAYERS: &[&str] = &[
    "SELECT id, upper(a) AS a, upper(b) AS b FROM ({q}) q",
    "SELECT id + 0 AS id, a, reverse(b) AS b FROM ({q}) q",
    "SELECT id, a, encode(convert_to(b, 'UTF8'), 'hex') AS b FROM ({q}) q",
    "SELECT id, a || '!' AS a, left(b, 7) || a AS b FROM ({q}) q",
    "SELECT id, a, CASE WHEN id > 1 THEN coalesce(b, a) END AS b FROM ({q}) q",
    "SELECT id, a, q::text AS b FROM ({q}) q",
    "SELECT id, min(a) AS a, string_agg(b, ',') AS b FROM ({q}) q GROUP BY id",
    "SELECT id, a, json_agg(q)::text AS b FROM ({q}) q GROUP BY id, a",
];

/// Reads in which no column may be masked, though each touches a table that has secrets.
pub const EXACT: &[&str] = &[
    "SELECT id, name FROM account",
    "SELECT upper(name), id + 1 FROM account",
    "SELECT name AS password_digest FROM account",
    "SELECT count(*), count(password_digest), count(DISTINCT \"apiKey\") FROM account",
    "SELECT id, \"apiKey\" IS NULL, tax_number IS NOT NULL FROM account",
    "SELECT id, lower(name) FROM account WHERE password_digest LIKE 'z%' AND tax_number > 0",
    "SELECT id, upper(name) FROM account ORDER BY password_digest",
    "SELECT count(*), min(name) FROM account GROUP BY password_digest",
    "SELECT a.id, upper(b.name) FROM account a JOIN account b USING (password_digest)",
    "SELECT id, row_number() OVER (ORDER BY id) FROM account",
    "SELECT name FROM account UNION SELECT name FROM city",
    "SELECT name, (SELECT count(*) FROM session WHERE account_id = account.id) FROM account",
    "SELECT name, EXISTS (SELECT * FROM session WHERE account_id = city.id) FROM city",
    "WITH everyone AS (SELECT * FROM account) SELECT id, upper(name) FROM everyone",
    "SELECT string_agg(name, ',' ORDER BY id) FROM account",
    "SELECT to_jsonb(city), account.name FROM city JOIN account USING (id)",
    "SELECT profile ->> 'city' FROM account",
    "SELECT id, upper(ward) FROM patient",
];

/// From PostgreSQL 17 a materialized view is filled without the search path, so functions need their own.
const PIN_SEARCH_PATHS: &str = "DO $$ DECLARE own regprocedure; BEGIN
    FOR own IN SELECT oid FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND proconfig IS NULL LOOP
        EXECUTE format('ALTER FUNCTION %s SET search_path = public', own);
    END LOOP; END $$";

/// Puts a layer around a query, and creates what the layer needs.
pub fn wrap(driver: &mut postgres::Client, layer: &str, query: &str, new_name: &str) -> String {
    let layer = if *VERSION < 120_000 { layer.replace("AS MATERIALIZED", "AS") } else { layer.to_owned() };
    let sql = layer.replace("{new}", new_name).replace("{q}", query);
    let Some((creation, read)) = sql.split_once(" => ") else { return sql };
    if *VERSION >= 170_000 && creation.starts_with("CREATE MATERIALIZED") {
        driver.batch_execute(PIN_SEARCH_PATHS).unwrap();
    }
    driver.batch_execute(creation).unwrap_or_else(|error| panic!("{creation}: {error:?}"));
    read.to_owned()
}
