SELECT count(*) FROM pg_tables WHERE schemaname = 'writegate' AND tablename = 'format'
