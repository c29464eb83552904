INSERT INTO tasks (name, state, reason, changed_by, changed_at, password)
SELECT ?1, state, reason, changed_by, changed_at, ?2 FROM tasks WHERE name = '*'
ON CONFLICT (name) DO UPDATE SET password = ?2
