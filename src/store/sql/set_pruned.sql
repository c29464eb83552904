-- Of two that prune at once, the slower must not take the mark back.
UPDATE runs SET pruned_seq = ?2, pruned_hash = ?3, pruned_signature = ?4
WHERE id = ?1 AND coalesce(pruned_seq, 0) < ?2
