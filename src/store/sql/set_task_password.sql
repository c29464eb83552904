INSERT INTO tasks (name, state, reason, changed_by, changed_at, paused_with_all, password)
SELECT ?1, state, reason, changed_by, changed_at, paused_with_all, ?2 FROM tasks WHERE name = '*'
ON CONFLICT (name) DO UPDATE SET password = ?2
