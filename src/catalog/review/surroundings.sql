-- A rollback takes back what an event trigger does, except for the sequences that it uses and what it sends away.
SELECT current_user AS role, current_setting('is_superuser')::bool AS is_superuser,
    has_database_privilege(current_database(), 'TEMP') AS may_copy,
    current_setting('track_counts')::bool AS counts_scans,
    ARRAY(SELECT evtenabled FROM pg_event_trigger JOIN pg_proc p ON p.oid = evtfoid
        WHERE evtenabled <> 'D' AND prosrc ~* '\m(insert|nextval|setval|dblink\w*)\M'
            AND (evttags IS NULL OR evttags && '{CREATE TABLE,ALTER TABLE,CREATE INDEX,DROP INDEX,CREATE TYPE}')
    ) AS writing_event_triggers
