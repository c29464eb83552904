SELECT password FROM tasks WHERE name = ?1 AND password IS NOT NULL
