INSERT INTO tasks (name, state, reason, changed_by, changed_at, paused_with_all) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT (name) DO UPDATE SET state = ?2, reason = ?3, changed_by = ?4, changed_at = ?5, paused_with_all = ?6
