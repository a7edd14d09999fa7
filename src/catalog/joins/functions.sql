-- $1: tables' names. $2: their schemas. $3: the search path. The SQL and PL/pgSQL functions that hold one of the names,
-- each with the columns that it may mean. Those that hold most of the names come first, up to 200 kB in all.
WITH holders AS (
    SELECT p.oid, pronamespace, proname, prosrc,
           (SELECT count(*) FROM unnest($1::text[]) name WHERE strpos(lowered, lower(name)) > 0) AS named,
           (SELECT nspname FROM pg_namespace WHERE oid = pronamespace) AS schema
    FROM (SELECT oid, pronamespace, proname, prosrc, lower(prosrc) AS lowered FROM pg_proc
          WHERE oid >= 16384 AND octet_length(prosrc) <= 50000
            AND prolang IN (SELECT oid FROM pg_language WHERE lanname IN ('sql', 'plpgsql'))
          OFFSET 0) p
    WHERE strpos(lowered, 'from') > 0
), measured AS (
    SELECT *, sum(octet_length(prosrc))
                  OVER (ORDER BY named DESC, schema::text <> ALL ($2::text[]), octet_length(prosrc), oid) AS bytes
    FROM holders
    WHERE named > 0 AND schema !~ '^pg_'
), chosen AS (
    SELECT *, ARRAY(SELECT DISTINCT spelling::name
                    FROM unnest(string_to_array(translate(prosrc, E' .,()\n"=\t\r;:', '            '), ' ')) word,
                         unnest(ARRAY[word, lower(word)]) spelling
                    WHERE word <> '') AS words
    FROM (SELECT * FROM measured WHERE bytes <= 200000 ORDER BY bytes LIMIT 100) m
    OFFSET 0
)
SELECT 'function' AS kind, schema, proname AS name, prosrc AS body, false AS is_tree,
       ARRAY(SELECT json_build_array(attrelid::int8, attnum, json_build_array(attname,
                 (SELECT COALESCE(NULLIF(typbasetype, 0), oid)::int8 FROM pg_type WHERE oid = atttypid), NOT attnotnull))
             FROM unnest(words) word,
                  LATERAL (SELECT oid FROM pg_class
                           WHERE relname = word AND relkind IN ('r', 'p', 'v', 'm', 'f')
                             AND (SELECT nspname FROM pg_namespace WHERE oid = relnamespace) = ANY (words || schema || $3::name[])
                           OFFSET 0) c,
                  LATERAL (SELECT * FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 OFFSET 0) a
             WHERE attname = ANY (words)
             LIMIT 500) AS columns
FROM chosen
ORDER BY bytes
