-- Of the functions named $1, and those that they call in turn, the ones that may write. 12 and 13 are the languages
-- internal and c.
WITH RECURSIVE called(name) AS (
    SELECT unnest($1::name[])
    UNION
    SELECT spelling FROM called, pg_proc, regexp_matches(prosrc, '([[:alnum:]_$]+)"?[[:space:]]*[(]', 'g') word,
        unnest(ARRAY[word[1], lower(word[1])]::name[]) spelling
    WHERE proname = called.name AND pg_proc.oid >= 16384 AND provolatile = 'v' AND prolang NOT IN (12, 13)
)
SELECT proname AS name, prosrc AS body FROM pg_proc
WHERE proname = ANY (ARRAY(SELECT name FROM called)) AND oid >= 16384 AND provolatile = 'v' AND prolang NOT IN (12, 13)
