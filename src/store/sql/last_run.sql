SELECT id, first_hash FROM runs ORDER BY number DESC LIMIT 1
