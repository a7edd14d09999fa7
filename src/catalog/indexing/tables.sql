-- $1, $2: the schemas and names of tables. $3: the names of the columns that matter.
SELECT n.nspname AS schema, c.relname AS name, CASE WHEN c.reltuples > 0 THEN c.reltuples END AS rows,
       root.oid::regclass::text AS root,
       root.relkind = 'p' OR root.oid <> c.oid OR ({managed_by} = 'TimescaleDB') IS TRUE AS is_partition,
       CASE WHEN row_security_active(root.oid) THEN ARRAY( -- since 9.5
           SELECT attname FROM pg_policy p -- since 9.5
           JOIN pg_depend ON classid = 'pg_policy'::regclass AND objid = p.oid AND refobjid = root.oid -- since 9.5
           JOIN pg_attribute ON attrelid = root.oid AND attnum = refobjsubid -- since 9.5
           WHERE polrelid = root.oid) END AS policy_columns, -- since 9.5
       ARRAY(SELECT row_to_json(a) FROM (
           SELECT attname AS name, atttypid::int8 AS type_oid, atttypmod AS modifier,
                  -- A negative n_distinct is a fraction of the rows.
                  (SELECT max(CASE WHEN n_distinct < 0 THEN -n_distinct * 1e12 ELSE n_distinct END) FROM pg_stats s
                   WHERE s.schemaname = n.nspname AND s.tablename = c.relname AND s.attname = a.attname) AS distinct_rank
           FROM pg_attribute a
           WHERE attrelid = c.oid AND attnum > 0 AND attname = ANY ($3::name[])) a) AS columns,
       ARRAY(SELECT row_to_json(i) FROM (
           SELECT x.relname AS name, (SELECT amname FROM pg_am WHERE oid = x.relam) AS method, indisunique AS "unique",
                  indclass::oid[]::int8[] AS classes,
                  ARRAY(SELECT (SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attnum = indkey[k])
                        FROM generate_series(0, array_length(indclass::oid[], 1) - 1) k) AS columns
           FROM pg_index
           JOIN pg_class x ON x.oid = indexrelid
           WHERE indrelid = c.oid AND indisvalid AND indpred IS NULL) i) AS indexes
FROM unnest($1::name[], $2::name[]) wanted (schema, name)
JOIN pg_namespace n ON n.nspname = wanted.schema
JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name
JOIN pg_class root ON root.oid = COALESCE(
    pg_partition_root(c.oid)::oid, -- since 12
    (SELECT inhparent FROM pg_inherits link
     WHERE link.inhrelid = c.oid AND (n.nspname = '_timescaledb_internal'
         OR (SELECT {managed_by} FROM pg_class c WHERE c.oid = link.inhparent AND c.relhastriggers) = 'TimescaleDB')
     LIMIT 1),
    c.oid)
-- TimescaleDB keeps compressed rows in tables that are not the user's to index.
WHERE NOT (n.nspname = '_timescaledb_internal' AND c.relname ~ '^compress_hyper_')
