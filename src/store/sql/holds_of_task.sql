SELECT * FROM holds WHERE task = ?1 ORDER BY created DESC LIMIT ?2
