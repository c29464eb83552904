SELECT id, body, run, task, host FROM entries WHERE run = ?1 AND request = ?2 AND outcome IS NULL
