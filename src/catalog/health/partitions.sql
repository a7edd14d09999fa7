-- Each partitioned table, with where its ranges of time end. It locks none of them: `pg_get_expr` is given no relation.
WITH parents AS (
    SELECT c.oid, c.relname, n.nspname, p.partstrat = 'r' AS is_range, a.attname, a.atttypid::regtype::text AS type,
           -- A year that is cut into months ends by design.
           p.partstrat = 'r' AND p.partnatts = 1
               AND a.atttypid IN ('date'::regtype, 'timestamp'::regtype, 'timestamptz'::regtype)
               AND NOT EXISTS (SELECT FROM pg_inherits JOIN pg_partitioned_table above ON above.partrelid = inhparent
                               WHERE inhrelid = c.oid AND above.partstrat = 'r') AS is_by_time
    FROM pg_partitioned_table p
    JOIN pg_class c ON c.oid = p.partrelid AND c.relpersistence <> 't'
    JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum = p.partattrs[0]
), parts AS (
    SELECT inhparent, c.oid, is_by_time, pg_get_expr(c.relpartbound, 0) AS bound, pg_stat_get_live_tuples(c.oid) AS rows,
           inhdetachpending AS is_detaching -- since 14
           false AS is_detaching -- before 14
    FROM parents JOIN pg_inherits ON inhparent = parents.oid JOIN pg_class c ON c.oid = inhrelid
), totals AS (
    SELECT inhparent, max(oid) FILTER (WHERE bound = 'DEFAULT') AS default_oid,
           max(rows) FILTER (WHERE bound = 'DEFAULT') AS default_rows,
           max(rows) FILTER (WHERE bound <> 'DEFAULT') AS largest_rows,
           max(oid) FILTER (WHERE is_detaching) AS detaching
    FROM parts GROUP BY inhparent
), last_ranges AS (
    SELECT DISTINCT ON (inhparent) inhparent, ends,
           CASE WHEN isfinite(starts) AND isfinite(ends) AND starts < ends THEN age(ends, starts) ELSE '1 month' END AS step
    FROM (SELECT inhparent,
                 CASE WHEN is_by_time THEN split_part(split_part(bound, ' TO ', 1) || '''-infinity', '''', 2)::timestamptz END AS starts,
                 CASE WHEN is_by_time THEN split_part(split_part(bound, ' TO ', 2) || '''infinity', '''', 2)::timestamptz END AS ends
          FROM parts WHERE is_by_time AND bound <> 'DEFAULT' AND NOT is_detaching) ranges
    ORDER BY inhparent, ends DESC
)
SELECT p.oid::regclass::text AS name, is_range, quote_ident(attname) AS key,
       default_oid::regclass::text AS default_partition, default_rows, largest_rows,
       detaching::regclass::text AS detaching,
       CASE WHEN isfinite(ends) THEN (EXTRACT(epoch FROM ends) - EXTRACT(epoch FROM now()))::int8 END AS seconds_left,
       EXTRACT(epoch FROM step)::int8 AS step_seconds,
       -- The first range reaches past the present, and the second is as wide as the last one.
       CASE WHEN ends < now() + interval '1 month' AND isfinite(ends) THEN (
           SELECT json_agg(json_build_object(
                      'name', format('%I.%I', nspname, left(relname, 40) || '_p' || to_char(at,
                                     CASE WHEN step < '1 day' THEN 'YYYYMMDD_HH24MI' ELSE 'YYYYMMDD' END)),
                      'starts', CASE type WHEN 'date' THEN at::date::text
                                          WHEN 'timestamp with time zone' THEN at::text ELSE at::timestamp::text END)
                  ORDER BY at)
           FROM (SELECT greatest(1, floor(EXTRACT(epoch FROM now() - ends) / EXTRACT(epoch FROM step)) + 1)::float8 AS n) due,
                unnest(ARRAY[ends, ends + n * step, ends + (n + 1) * step]) AS at
       ) END AS next_bounds,
       CASE WHEN default_rows > 0 THEN
           (SELECT string_agg(quote_ident(a.attname), ', ' ORDER BY attnum) FROM pg_attribute a
            WHERE attrelid = p.oid AND attnum > 0 AND NOT attisdropped
              AND attgenerated = '' -- since 12
           ) END AS stored_columns,
       default_rows > 0 AND (
           EXISTS (SELECT FROM pg_constraint WHERE confrelid IN (p.oid, default_oid))
           OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid IN (p.oid, default_oid) AND NOT tgisinternal)
           OR EXISTS (SELECT FROM pg_class WHERE oid IN (p.oid, default_oid) AND (relhasrules OR relforcerowsecurity))
       ) AS moving_has_effects
FROM parents p JOIN totals ON totals.inhparent = p.oid LEFT JOIN last_ranges l ON l.inhparent = p.oid
