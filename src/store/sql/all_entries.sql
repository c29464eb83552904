SELECT id, body, hash, signature, run, seq, task, host, tier, decision, outcome, request FROM entries
WHERE id >= ?2 AND (run = ?1 OR ?1 IS NULL)
ORDER BY id LIMIT ?3
