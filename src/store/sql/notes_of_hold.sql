SELECT id, ts, task, kind, hold, author, text FROM notes WHERE hold = ?1 ORDER BY id
