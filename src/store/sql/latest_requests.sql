SELECT id, body, run, task, host FROM entries WHERE tier IS NOT NULL ORDER BY id DESC LIMIT ?1
