-- The catalogs that DDL writes to. Their locks are not kept, so they are named here.
SELECT oid::int8, oid::regclass::text AS name, pg_stat_get_xact_tuples_inserted(oid) AS inserted,
       pg_stat_get_xact_tuples_updated(oid) AS updated, pg_stat_get_xact_tuples_deleted(oid) AS deleted
FROM unnest((
    '{pg_class,pg_attribute,pg_type,pg_constraint,pg_depend,pg_index,pg_attrdef,pg_proc,pg_namespace,pg_trigger,'
    'pg_policy,pg_transform,' -- since 9.5
    'pg_statistic_ext,pg_publication,pg_publication_rel,' -- since 10
    'pg_publication_namespace,' -- since 15
    'pg_rewrite,pg_enum,pg_description,pg_default_acl,pg_inherits,pg_extension,pg_authid,pg_auth_members,'
    'pg_cast,pg_operator,pg_collation,pg_conversion,pg_event_trigger,pg_language,pg_opclass,pg_opfamily,pg_amop,'
    'pg_ts_config,pg_ts_config_map,pg_ts_dict,pg_foreign_server,pg_foreign_table,pg_seclabel,pg_shdescription,pg_database,'
    'pg_db_role_setting,pg_largeobject,pg_largeobject_metadata}'
)::regclass[]::oid[]) oid
WHERE pg_stat_get_xact_tuples_inserted(oid) + pg_stat_get_xact_tuples_updated(oid) + pg_stat_get_xact_tuples_deleted(oid) > 0
