DELETE FROM notes WHERE ts < ?1 AND (hold IS NULL OR hold NOT IN (SELECT id FROM holds))
