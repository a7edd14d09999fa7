//! Which functions and system relations the guard refuses. Any other function runs.

use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunctionClass {
    /// Refused everywhere. The text says what the function does, for the error message.
    Forbidden(&'static str),
    /// Changes something, so only the write tools run it.
    Writes,
    /// Harmless, but leaves state in the session that no reset clears.
    Lingers,
    /// A volatile built-in that was reviewed and only reports or computes.
    Harmless,
}

pub(super) const SCHEDULES: &str = "schedules work that would run later, unchecked";

/// The first class that matches counts. A final `*` matches any ending.
const CLASSES: &[(FunctionClass, &str)] = &[
    // They give only the names and sizes of the WAL's own files.
    (FunctionClass::Harmless, "pg_ls_waldir pg_ls_archive_statusdir"),
    (
        FunctionClass::Forbidden("reaches the server's files or programs"),
        "pg_read_file* pg_read_binary_file pg_read_server_files pg_stat_file pg_ls_* lo_import lo_export \
         pg_file_write pg_file_rename pg_file_unlink pg_file_sync pg_file_read pg_file_length pg_logdir_ls \
         pg_hba_file_rules pg_ident_file_mappings pg_show_all_file_settings pg_get_wal_record* \
         pg_get_wal_block_info get_raw_page bt_page_items",
    ),
    (
        FunctionClass::Forbidden("reaches another server"),
        "dblink dblink_exec dblink_connect dblink_connect_u dblink_open dblink_fetch dblink_close \
         dblink_send_query dblink_get_result dblink_cancel_query dblink_disconnect dblink_get_connections \
         dblink_build_sql_* http_get http_post http_put http_patch http_delete http_head \
         query_export_to_s3 table_import_from_s3",
    ),
    (
        FunctionClass::Forbidden("runs SQL, or reads a table, named in a string"),
        "query_to_xml* cursor_to_xml* table_to_xml* schema_to_xml* database_to_xml* ts_stat ts_rewrite \
         crosstab crosstab2 crosstab3 crosstab4 connectby xpath_table xslt_process pg_background_launch \
         schedule_in_database",
    ),
    // Citus sends these over connections of their own, which a READ ONLY transaction and a rollback do not bind.
    (
        FunctionClass::Forbidden("runs SQL on the nodes of a Citus cluster"),
        "run_command_on_* citus_run_* master_run_on_worker master_modify_multiple_shards master_apply_delete_command \
         create_intermediate_result broadcast_intermediate_result fetch_intermediate_results \
         citus_check_connection_to_node worker_apply_shard_ddl_command worker_apply_inter_shard_ddl_command \
         worker_apply_sequence_command worker_create_or_replace_object worker_partition_query_result \
         worker_hash_partition_table worker_range_partition_table worker_save_query_explain_analyze \
         worker_append_table_to_shard worker_fetch_foreign_file worker_fetch_partition_file worker_copy_table_to_node \
         worker_split_copy execute_command_on_remote_nodes_as_user",
    ),
    (
        FunctionClass::Forbidden("administers a Citus cluster"),
        "citus_add_node citus_add_inactive_node citus_add_secondary_node citus_add_clone_node* citus_activate_node \
         citus_disable_node citus_drain_node citus_remove_* citus_update_node citus_promote_* citus_pause_node* \
         citus_set_* citus_add_rebalance_strategy citus_rebalance_start citus_rebalance_stop citus_rebalance_wait \
         citus_copy_shard_placement citus_move_shard_placement citus_split_shard* citus_schema_move citus_cleanup_* \
         citus_drop_all_shards citus_unmark_object_distributed citus_create_restore_point citus_prepare_pg_upgrade \
         citus_finish_* citus_finalize_* citus_job_cancel citus_job_wait citus_task_wait citus_internal_* \
         citus_stat_statements_reset citus_stat_tenants_reset citus_stat_tenants_local_reset citus_stat_counters_reset \
         master_add_node master_add_inactive_node master_add_secondary_node master_activate_node master_disable_node \
         master_drain_node master_remove_node master_update_node master_set_node_property master_copy_shard_placement \
         master_move_shard_placement master_create_empty_shard master_create_worker_shards master_drop_all_shards \
         master_append_table_to_shard master_remove_partition_metadata master_remove_distributed_table_* \
         master_unmark_object_distributed rebalance_table_shards replicate_table_shards replicate_reference_tables \
         isolate_tenant_to_new_shard create_distributed_table_concurrently start_metadata_sync_to_* \
         stop_metadata_sync_to_node recover_prepared_transactions check_distributed_deadlocks alter_role_if_exists \
         worker_create_or_alter_role worker_create_schema worker_drop_distributed_table worker_drop_shell_table \
         worker_drop_all_shell_tables worker_split_shard_*",
    ),
    (FunctionClass::Forbidden(SCHEDULES), "add_retention_policy add_drop_chunks_policy"),
    (FunctionClass::Forbidden("sleeps"), "pg_sleep pg_sleep_for pg_sleep_until"),
    (
        FunctionClass::Forbidden("administers the server"),
        "pg_terminate_backend pg_cancel_backend pg_reload_conf pg_rotate_logfile* pg_logfile_rotate pg_promote \
         pg_backup_start pg_backup_stop pg_start_backup pg_stop_backup pg_create_restore_point pg_switch_wal \
         pg_switch_xlog pg_wal_replay_* pg_xlog_replay_* pg_log_backend_memory_contexts pg_log_standby_snapshot \
         pg_create_physical_replication_slot pg_create_logical_replication_slot pg_drop_replication_slot \
         pg_copy_physical_replication_slot pg_copy_logical_replication_slot pg_replication_slot_advance \
         pg_sync_replication_slots pg_logical_slot_* pg_logical_emit_message pg_replication_origin_* \
         pg_stat_reset* pg_stat_statements_reset pg_clear_attribute_stats pg_clear_relation_stats \
         pg_restore_attribute_stats pg_restore_relation_stats pg_import_system_collations pg_nextoid \
         pg_stop_making_pinned_objects pg_extension_config_dump binary_upgrade_* heap_force_kill \
         heap_force_freeze pg_truncate_visibility_map pg_buffercache_evict* autoprewarm_*",
    ),
    (
        FunctionClass::Writes,
        "set_config nextval setval pg_notify pg_advisory_* pg_try_advisory_* lo_creat lo_create lo_from_bytea \
         lo_put lo_truncate lo_truncate64 lo_unlink lowrite brin_summarize_* brin_desummarize_range \
         gin_clean_pending_list create_distributed_table create_distributed_function create_reference_table \
         alter_distributed_table undistribute_table truncate_local_data_after_distributing_table",
    ),
    (FunctionClass::Lingers, "setseed hypopg_create_index hypopg_hide_index set_limit"),
    (
        FunctionClass::Harmless,
        "amvalidate array_sample array_shuffle clock_timestamp current_query currtid currtid2 currval \
         gen_random_uuid lastval lo_close lo_get lo_lseek lo_lseek64 lo_open lo_tell lo_tell64 loread \
         pg_available_wal_summaries pg_blocking_pids pg_collation_actual_version pg_control_checkpoint \
         pg_control_init pg_control_recovery pg_control_system pg_current_logfile pg_current_wal_flush_lsn \
         pg_current_wal_insert_lsn pg_current_wal_lsn pg_current_xlog_insert_location pg_current_xlog_location \
         pg_database_collation_actual_version pg_database_size pg_export_snapshot pg_get_aios \
         pg_get_backend_memory_contexts pg_get_loaded_modules pg_get_multixact_members pg_get_sequence_data \
         pg_get_shmem_allocations pg_get_shmem_allocations_numa pg_get_wait_events \
         pg_get_wal_replay_pause_state pg_get_wal_resource_managers pg_get_wal_summarizer_state \
         pg_indexes_size pg_is_in_backup pg_is_in_recovery pg_is_wal_replay_paused pg_is_xlog_replay_paused \
         pg_isolation_test_session_is_blocked pg_jit_available pg_last_committed_xact pg_last_wal_receive_lsn \
         pg_last_wal_replay_lsn pg_last_xact_replay_timestamp pg_last_xlog_receive_location \
         pg_last_xlog_replay_location pg_lock_status pg_notification_queue_usage pg_partition_ancestors \
         pg_partition_tree pg_prepared_xact pg_relation_size pg_safe_snapshot_blocking_pids \
         pg_sequence_last_value pg_show_replication_origin_status pg_size_pretty pg_stat_clear_snapshot \
         pg_stat_force_next_flush pg_stat_get_* pg_stat_have_stats pg_table_size pg_tablespace_size \
         pg_total_relation_size pg_wal_summary_contents pg_xact_commit_timestamp \
         pg_xact_commit_timestamp_origin pg_xact_status plpgsql_validator random random_normal timeofday \
         timezone txid_status uuidv4 uuidv7",
    ),
];

/// Relations that show stored credentials or the server's files. The two TOAST tables hold the long values of
/// `pg_authid` and `pg_user_mapping`.
pub const SECRET_RELATIONS: &str = "\
    pg_authid pg_shadow pg_user_mapping pg_user_mappings _pg_user_mappings user_mapping_options \
    pg_subscription pg_hba_file_rules pg_ident_file_mappings pg_file_settings pg_toast_1260 pg_toast_1418";

/// What a statement can change in `pg_catalog`. Applications name tables `pg_…` too, so a prefix will not do.
pub const CATALOG_TABLES: &str = "\
    pg_aggregate pg_am pg_amop pg_amproc pg_attrdef pg_attribute pg_auth_members pg_authid pg_cast pg_class \
    pg_collation pg_constraint pg_conversion pg_database pg_db_role_setting pg_default_acl pg_depend \
    pg_description pg_enum pg_event_trigger pg_extension pg_foreign_data_wrapper pg_foreign_server \
    pg_foreign_table pg_group pg_index pg_inherits pg_init_privs pg_language pg_largeobject* pg_namespace \
    pg_opclass pg_operator pg_opfamily pg_parameter_acl pg_partitioned_table pg_pltemplate pg_policy pg_proc \
    pg_publication* pg_range pg_replication_origin pg_rewrite pg_seclabel pg_sequence pg_settings pg_shdepend \
    pg_shdescription pg_shseclabel pg_statistic* pg_subscription* pg_tablespace pg_transform pg_trigger \
    pg_ts_* pg_type pg_user pg_user_mapping";

/// Extensions whose purpose is files, other servers, scheduled SQL or an untrusted language.
pub const FORBIDDEN_EXTENSIONS: &str = "\
    adminpack dblink http pg_net pg_cron pg_background pageinspect pg_surgery pg_walinspect pg_tle wrappers \
    multicorn aws_* plpython* plperlu pltclu plluau plsh plr pljava plproxy hstore_plp* jsonb_plp* ltree_plp* \
    bool_plperlu";

pub fn classify(name: &str) -> Option<FunctionClass> {
    static PATTERNS: LazyLock<Vec<(&str, FunctionClass)>> = LazyLock::new(patterns_with_classes);
    PATTERNS.iter().find(|(pattern, _)| matches(pattern, name)).map(|(_, class)| *class)
}

/// Whether the name matches one of these space-separated patterns.
pub fn is_listed(patterns: &str, name: &str) -> bool {
    patterns.split(' ').any(|pattern| matches(pattern, name))
}

fn patterns_with_classes() -> Vec<(&'static str, FunctionClass)> {
    let mut all = Vec::new();
    for (class, patterns) in CLASSES {
        all.extend(patterns.split(' ').map(|pattern| (pattern, *class)));
    }
    all
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == name, |prefix| name.starts_with(prefix))
}
