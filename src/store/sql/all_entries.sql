SELECT id, body, hash, signature, run, seq, task, host, tier, decision, outcome, request FROM entries
WHERE id >= coalesce((SELECT first_entry FROM runs WHERE id = ?1), -9223372036854775807 - 1) AND (?1 IS NULL OR run = ?1)
ORDER BY id
