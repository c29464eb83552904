SELECT * FROM tasks WHERE name IN (?1, '*') ORDER BY name = '*' LIMIT 1
