SELECT id, body, hash, signature, run, seq, task, host, tier, decision, outcome, request FROM entries
WHERE id >= ?2
