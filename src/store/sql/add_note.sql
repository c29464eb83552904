INSERT INTO notes (ts, task, kind, hold, author, text, image) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
