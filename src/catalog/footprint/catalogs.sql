-- The catalogs that DDL writes to. Their locks are not kept, so they are named here.
SELECT oid::int8, oid::regclass::text AS name, pg_stat_get_xact_tuples_inserted(oid) AS inserted,
       pg_stat_get_xact_tuples_updated(oid) AS updated, pg_stat_get_xact_tuples_deleted(oid) AS deleted
FROM unnest((
    '{pg_class,pg_attribute,pg_type,pg_constraint,pg_depend,pg_index,pg_attrdef,pg_proc,pg_namespace,pg_trigger,'
    'pg_policy,' -- since 9.5
    'pg_rewrite,pg_enum,pg_description,pg_default_acl,pg_inherits,pg_extension,pg_authid,pg_auth_members,'
    'pg_db_role_setting,pg_largeobject,pg_largeobject_metadata}'
)::regclass[]::oid[]) oid
WHERE pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid) > 0
