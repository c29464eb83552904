SELECT * FROM tasks WHERE name = coalesce((SELECT name FROM tasks WHERE name = ?1), '*')
