-- This backend's temporary objects, each as DROP would name it.
SELECT object.type || ' IF EXISTS ' || object.identity AS name
FROM pg_depend, pg_identify_object(classid, objid, 0) object
WHERE refclassid = 'pg_namespace'::regclass AND refobjid = pg_my_temp_schema()
