SELECT id, listen, admin, started, last_request FROM runs WHERE ended IS NULL ORDER BY number
