-- Foreign keys have lists of their own, and a valid NOT NULL is shown on the column.
SELECT conname AS name, pg_get_constraintdef(oid, true) AS definition
FROM pg_constraint
WHERE conrelid = $1::oid AND (contype IN ('p', 'u', 'c', 'x') OR contype = 'n' AND NOT convalidated)
ORDER BY contype <> 'p', conname
