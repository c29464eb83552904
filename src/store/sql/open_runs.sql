SELECT id, listen, admin, task, started, last_request FROM runs WHERE ended IS NULL ORDER BY number
