-- A parse tree has an operator's oid, not its name.
SELECT oid::int8 FROM pg_operator WHERE oprname = '='
