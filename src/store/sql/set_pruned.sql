-- If two processes prune at once, the slower one must not move the mark back.
UPDATE runs SET pruned_seq = ?2, pruned_hash = ?3, pruned_signature = ?4
WHERE id = ?1 AND coalesce(pruned_seq, 0) < ?2
