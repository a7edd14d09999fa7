SELECT datname AS name, greatest(age(datfrozenxid)
       , mxid_age(datminmxid) -- since 9.5
       ) AS age
FROM pg_database
