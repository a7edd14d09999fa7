-- The operator classes that can index these columns, or the expressions that we know. The parameters are those of
-- tables.sql. BRIN is left out: it helps only where rows lie in the column's order.
WITH RECURSIVE types (type_oid, base) AS (
    SELECT atttypid, atttypid
    FROM unnest($1::name[], $2::name[]) wanted (schema, name)
    JOIN pg_namespace n ON n.nspname = wanted.schema
    JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = wanted.name
    JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND attname = ANY ($3::name[])
    UNION
    SELECT oid, oid FROM pg_type WHERE oid IN ('text'::regtype, 'tsvector'::regtype)
    UNION
    SELECT type_oid, typbasetype FROM types JOIN pg_type ON oid = base AND typtype = 'd'
)
SELECT type_oid::int8, o.oid::int8, amname AS method, opcdefault AS is_default,
       n.nspname AS schema, opcname AS name,
       regexp_replace(format_type(opcintype, -1), '^.*[.]', '') AS input,
       CASE WHEN opcintype = base THEN 'exact' WHEN i.typtype = 'p' THEN 'polymorphic' ELSE 'cast' END AS fit,
       ARRAY(SELECT row_to_json(p) FROM (
           SELECT DISTINCT op.oprname AS name, commutator.oprname AS commutator, amoppurpose = 'o' AS orders,
                  (SELECT proleakproof FROM pg_proc WHERE oid = op.oprcode) AS is_leakproof
           FROM pg_amop
           JOIN pg_operator op ON op.oid = amopopr
           LEFT JOIN pg_operator commutator ON commutator.oid = op.oprcom
           -- Before PostgreSQL 10 each array type has its own class, and they share the operators.
           WHERE amopfamily = opcfamily AND amoplefttype IN (opcintype, 'anyarray'::regtype)) p) AS operators
FROM types
JOIN pg_type t ON t.oid = base AND t.typtype <> 'd'
CROSS JOIN pg_opclass o
JOIN pg_type i ON i.oid = opcintype
JOIN pg_am m ON m.oid = opcmethod AND amname <> 'brin'
JOIN pg_namespace n ON n.oid = opcnamespace
WHERE opcintype = base
   OR i.typtype = 'p' AND i.typname = CASE WHEN t.typtype = 'r' THEN 'anyrange' WHEN t.typtype = 'm' THEN 'anymultirange'
                                           WHEN t.typtype = 'e' THEN 'anyenum' WHEN t.typtype = 'c' THEN 'record'
                                           WHEN t.typcategory = 'A' THEN 'anyarray' END
   OR opcintype IN (SELECT casttarget FROM pg_cast WHERE castsource = base AND castmethod = 'b' AND castcontext = 'i')
