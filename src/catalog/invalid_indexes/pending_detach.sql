-- The partition and its parent, if a concurrent detach has begun and not ended. It locks neither.
SELECT inhparent::regclass::text AS parent, inhrelid::regclass::text AS partition
FROM pg_inherits WHERE inhrelid = ANY ($relations) AND inhdetachpending
