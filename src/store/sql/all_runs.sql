SELECT id, ended, crashed, seq, pruned_seq, pruned_hash, pruned_signature FROM runs WHERE ?1 IS NULL OR id = ?1 ORDER BY number
