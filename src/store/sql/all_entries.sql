SELECT id, body, hash, signature, run, seq, task, host, tier, decision FROM entries ORDER BY id
