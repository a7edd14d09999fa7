-- How little this role may read of the relation `c` of pg_class, or NULL if it may read all of it.
CASE WHEN NOT (has_schema_privilege(c.relnamespace, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT')) THEN 'none'
     WHEN NOT has_table_privilege(c.oid, 'SELECT') THEN 'some columns' END
