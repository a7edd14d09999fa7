-- The lock that our backend waits for, and the first session in its way. Its SQL may hold secrets, and stays out.
SELECT CASE WHEN wanted.locktype IN ('transactionid', 'tuple') THEN 'a row lock'
            WHEN wanted.locktype = 'advisory' THEN 'an advisory lock'
            WHEN wanted.locktype = 'virtualxid' THEN 'an older transaction to end'
            ELSE wanted.mode END
       || COALESCE(' on ' || COALESCE(wanted.relation, (
              SELECT relation FROM pg_locks WHERE pid = wanted.pid AND locktype = 'tuple' LIMIT 1))::regclass, '') AS wanted,
       held.pid, held.granted, held.mode, wanted.locktype = 'relation' AS is_on_table,
       concat_ws(', ', 'role ' || holder.usename, NULLIF(holder.application_name, ''), holder.state,
                 'transaction open for ' || round(EXTRACT(epoch FROM now() - holder.xact_start)) || ' s') AS about
FROM pg_locks wanted
JOIN pg_locks held ON held.pid IS DISTINCT FROM wanted.pid
 AND (held.locktype, held.database, held.relation, held.page, held.tuple, held.virtualxid, held.transactionid::text,
      held.classid, held.objid, held.objsubid) IS NOT DISTINCT FROM
     (wanted.locktype, wanted.database, wanted.relation, wanted.page, wanted.tuple, wanted.virtualxid,
      wanted.transactionid::text, wanted.classid, wanted.objid, wanted.objsubid)
 AND COALESCE(held.pid, 0) = ANY (pg_blocking_pids(wanted.pid)) -- since 9.6
 AND held.granted -- before 9.6
LEFT JOIN pg_stat_activity holder ON holder.pid = held.pid
WHERE NOT wanted.granted AND wanted.pid IN (SELECT pid FROM pg_stat_activity WHERE usename = session_user AND $ours)
ORDER BY held.granted DESC, held.mode = 'AccessExclusiveLock' DESC, holder.xact_start
LIMIT 1
