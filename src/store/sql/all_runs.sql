SELECT id, ended, crashed, seq, pruned_seq, pruned_hash, pruned_signature FROM runs ORDER BY number
