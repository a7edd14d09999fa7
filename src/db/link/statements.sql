-- The prepared statements that the driver or a function could have made. A pooler that keeps statements for its
-- clients gives them other names, and they are its own to remove.
SELECT name FROM pg_prepared_statement() WHERE from_sql OR name ~ '^s[0-9]+$'
