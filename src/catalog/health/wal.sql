-- An archive_command that the shell cannot run is not counted as a failure. Only the files that wait show it.
SELECT (SELECT sum(size) FROM {wal_files} f)::int8 AS bytes,
       2 * pg_size_bytes(current_setting('max_wal_size')) -- since 12
           + pg_size_bytes(current_setting('wal_keep_size')) -- since 13
           + current_setting('wal_keep_segments')::int8 * pg_size_bytes(current_setting('wal_segment_size')) -- since 12 -- before 13
           AS expected_bytes, -- since 12
       current_setting('archive_mode') = 'always' OR current_setting('archive_mode') = 'on' AND NOT pg_is_in_recovery() AS archives,
       CASE WHEN last_failed_time > COALESCE(last_archived_time, '-infinity') THEN last_failed_wal END AS failing_file,
       last_archived_time::timestamptz(0)::text AS last_archived, ready.*
FROM pg_stat_archiver,
     (SELECT NULLIF(count(*), 0) AS unarchived_files, EXTRACT(epoch FROM now() - min(modification))::int8 AS unarchived_seconds
      FROM {archive_marks} m WHERE name LIKE '%.ready') ready
