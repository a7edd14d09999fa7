-- $1: a schema, or '' for all. Its rows are like those of others.sql.
SELECT it.type AS kind, it.identity AS name, nspname AS schema, '' AS definition, '{}'::text[] AS stock,
       json_build_object('owner', pg_get_userbyid(defaclrole), 'acl', defaclacl::text[], 'default_acl',
           CASE WHEN defaclnamespace = 0 THEN acldefault(translate(defaclobjtype::text, 'S', 's')::"char", defaclrole)::text[] END) AS ownership
FROM (SELECT tableoid AS class, oid AS id, (SELECT nspname FROM pg_namespace WHERE oid = defaclnamespace),
             defaclrole, defaclnamespace, defaclobjtype, defaclacl FROM pg_default_acl) d,
     pg_identify_object(class, id, 0) it
WHERE $1 IN ('', nspname::text)
  AND (SELECT count(*) = 0 FROM pg_depend WHERE classid = class AND objid = id AND deptype = 'e')
