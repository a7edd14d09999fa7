//! Passwords that the server keeps in its settings and in the texts of past statements.

use crate::support::cluster::Cluster;

#[test]
fn settings_and_past_statements_show_no_password() {
    let cluster = Cluster::start("");
    let database = cluster.postgres();
    let is_installed = database.try_extension("pg_stat_statements");
    cluster.configure("wal_level = hot_standby\narchive_mode = on\narchive_command = 'PGPASSWORD=hunter2 true %p'");
    if is_installed {
        cluster.configure("shared_preload_libraries = 'pg_stat_statements'");
    }
    cluster.control("restart");
    let mut client = database.launch().start();
    for sql in ["SHOW archive_command", "SELECT setting FROM pg_settings WHERE name = 'archive_command'"] {
        assert_eq!(client.value(sql), "PGPASSWORD=[masked] true %p");
    }
    if is_installed {
        database.sql("CREATE ROLE ada PASSWORD 'hunter2'");
        let shown = client.value("SELECT query FROM pg_stat_statements WHERE query LIKE 'CREATE ROLE%'");
        assert_eq!(shown, "CREATE ROLE ada PASSWORD '[masked]'");
        database.sql("DO $$ BEGIN EXECUTE format('ALTER ROLE %I PASSWORD %L', 'ada', 'hunter2'); END $$");
        let shown = client.value("SELECT query FROM pg_stat_statements WHERE query LIKE 'DO %'").to_string();
        assert!(shown.contains("ALTER ROLE") && !shown.contains("hunter2"), "{shown}");
    }
}
