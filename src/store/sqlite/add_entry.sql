INSERT INTO entries (id, run, seq, body, hash, signature, request, task, host, tier, decision, outcome)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
