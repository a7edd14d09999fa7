-- How our backend keeps others from a table, if it does. The tables that it has created cannot be seen from here.
WITH locks AS (SELECT * FROM pg_locks),
own AS (SELECT * FROM locks WHERE pid IN (SELECT pid FROM pg_stat_activity WHERE usename = session_user AND $ours))
(SELECT CASE WHEN granted THEN 'held ' ELSE 'queued for ' END || mode || ' on ' || c.oid::regclass AS how
 FROM own JOIN pg_class c ON c.oid = relation
 WHERE mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock') AND relpersistence <> 't'
   AND (relkind <> 'm' OR mode = 'AccessExclusiveLock')
 ORDER BY granted, relkind IN ('i', 'I', 't', 'S'), mode <> 'AccessExclusiveLock', relpages DESC LIMIT 1)
UNION ALL
SELECT 'held rows that pid ' || waiter.pid || ' was waiting for'
FROM own JOIN locks waiter ON waiter.transactionid = own.transactionid AND NOT waiter.granted
WHERE own.granted
LIMIT 1
