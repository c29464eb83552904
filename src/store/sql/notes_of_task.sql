SELECT id, ts, task, kind, hold, author, text FROM notes WHERE task = ?1 ORDER BY ts DESC, id DESC LIMIT ?2
