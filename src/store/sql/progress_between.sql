SELECT id, body, run, task, host FROM entries
WHERE id > ?1 AND id <= ?2 AND request IS NOT NULL AND outcome IS NULL
