SELECT id, body, run, task, host FROM entries WHERE id > ?1 AND id < ?2
