-- A quick look at each relation that the read has locked. It shares a statement with the caller's, and so the search
-- path and planner settings: every name and operator is qualified, and each lookup is a subquery by key.
-- Planning it is most of the cost of a small read, so it asks for no more than a plain table needs.
SELECT pg_catalog.json_agg(pg_catalog.json_build_array(
  relation::pg_catalog.int8,
  pg_catalog.pg_identify_object('1259', relation, 0),
  CASE WHEN pg_catalog.row_security_active(relation) THEN pg_catalog.pg_table_is_visible(relation) END,
  ARRAY(SELECT inhparent::pg_catalog.int8 FROM pg_catalog.pg_inherits WHERE inhrelid OPERATOR(pg_catalog.=) relation),
  ARRAY(
    SELECT (
      SELECT pg_catalog.json_build_array(attnum, attname, attgenerated,
        atttypid::pg_catalog.int8, typname, typcategory, typbasetype::pg_catalog.int8)
      FROM pg_catalog.pg_type WHERE oid OPERATOR(pg_catalog.=) atttypid)
    FROM pg_catalog.pg_attribute
    WHERE attrelid OPERATOR(pg_catalog.=) relation AND attnum OPERATOR(pg_catalog.>) '0' AND NOT attisdropped)))
