SELECT pg_advisory_xact_lock(2003984756, 0);
-- IF NOT EXISTS would need the right to create a schema even where the operator has made it.
DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'writegate') THEN
        CREATE SCHEMA writegate;
    END IF;
END $$
