//! Plants each exposure beside a harmless twin, and follows every fix.

use crate::diagnosis::findings;
use crate::pattern::assert_like;
use crate::support::cluster::{Cluster, VERSION};
use serde_json::json;

const PLANTED: &str = "
    CREATE ROLE anon; CREATE ROLE authenticator NOINHERIT; CREATE ROLE member; GRANT member TO authenticator;
    CREATE ROLE readers; GRANT readers TO anon; CREATE ROLE guest LOGIN;
    CREATE ROLE keeper; GRANT CREATE ON SCHEMA public TO keeper;
    CREATE SCHEMA closed; CREATE TABLE closed.fine (password text); GRANT ALL ON closed.fine TO PUBLIC;
    CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER nowhere FOREIGN DATA WRAPPER nothing;
    CREATE FOREIGN TABLE remote (id int) SERVER nowhere; GRANT SELECT ON remote TO anon;
    CREATE SCHEMA auth; CREATE TABLE auth.users (email text); CREATE VIEW fine_people AS TABLE auth.users;
    CREATE VIEW people AS TABLE fine_people; GRANT SELECT ON people TO anon;
    SET ROLE keeper;
    CREATE TABLE post (id int); GRANT ALL ON post TO anon; ALTER TABLE post ENABLE ROW LEVEL SECURITY;
    CREATE POLICY hand_over ON post FOR UPDATE USING (id = 1) WITH CHECK (true);
    CREATE POLICY claimed ON post FOR SELECT USING (current_setting('jwt.claims')::json #>> '{user_metadata,id}' = id::text);
    CREATE POLICY fine ON post FOR DELETE USING (current_setting('jwt.claims')::json #>> '{app_metadata,id}' = id::text);
    CREATE TABLE inherited (id int); GRANT UPDATE ON inherited TO readers;
    CREATE TABLE one_column (id int, password text); GRANT SELECT (id) ON one_column TO member;
    CREATE TABLE login (password text); GRANT SELECT ON login TO anon;
    ALTER TABLE login ENABLE ROW LEVEL SECURITY; CREATE POLICY look ON login FOR SELECT USING (true);
    CREATE TABLE idle (id int); CREATE POLICY own ON idle USING (id = 1);
    CREATE TABLE note (id int); INSERT INTO note VALUES (1); GRANT ALL ON note TO anon;
    ALTER TABLE note ENABLE ROW LEVEL SECURITY; CREATE POLICY wipe ON note FOR DELETE USING (1 = 1);
    CREATE POLICY fine ON note FOR UPDATE TO guest USING (true);
    CREATE VIEW fine_view AS SELECT * FROM note;
    CREATE VIEW leak AS SELECT * FROM note; CREATE MATERIALIZED VIEW stored AS SELECT * FROM fine_view;
    GRANT SELECT ON leak, stored TO anon;
    CREATE FUNCTION peek() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT count(*) FROM public.note';
    CREATE FUNCTION fine() RETURNS bigint SECURITY DEFINER LANGUAGE sql AS 'SELECT count(*) FROM note';
    REVOKE ALL ON FUNCTION fine() FROM PUBLIC";

#[test]
fn exposures_follow_the_grants_and_their_fixes_close_them() {
    let cluster = Cluster::start("");
    let database = cluster.postgres();
    database.sql(PLANTED);
    if *VERSION >= 100000 {
        database.sql(
            "CREATE POLICY fine_too ON note FOR SELECT USING (true);
             CREATE POLICY narrow ON note AS RESTRICTIVE FOR SELECT USING (id = 1)",
        );
    }
    let mut client = database.launch().env("PGUSER", "guest").start();
    let found = findings(&mut client, "security");
    assert_like!(json!(found), ["...",
        {"severity": "critical", "finding": "~inherited has no row security"},
        {"severity": "warning", "finding": "~one_column has no row security"},
        {"severity": "critical", "finding": "~password"},
        {"severity": "info", "finding": "~Policy look"},
        {"severity": "critical", "finding": "~Policy wipe"},
        {"finding": "~Policy hand_over"}, {"severity": "critical", "finding": "~Policy claimed"},
        {"severity": "warning", "finding": "~anon may TRUNCATE public.note"}, {"finding": "~TRUNCATE public.post"},
        {"finding": "~Foreign table public.remote"}, {"finding": "~public.people lets"},
        {"finding": "~idle has policies"}, {"finding": "~leak lets"}, {"finding": "~stored lets"},
        {"finding": "~peek(), which names"}, {"finding": "~peek() uses its caller's"}]);
    assert_eq!(found.len(), 16, "{found:#?}");
    for finding in found {
        database.sql(finding["fix"].as_str().unwrap().split_once("Then run: ").unwrap().1);
    }
    assert_like!(json!(findings(&mut client, "security")), []);
    database.sql("SET ROLE keeper; SELECT 1 / count(*) FROM leak, stored, note WHERE peek() = 1; TABLE login");

    let tables: String = (0..30).map(|n| format!("CREATE TABLE t{n} (); GRANT DELETE ON t{n} TO PUBLIC;")).collect();
    database.sql(&tables);
    assert_like!(json!(findings(&mut client, "security")), [{"finding": "~29 more like it"}]);
}
