SELECT count(*), coalesce(sum(length(image)), 0) FROM notes WHERE task = ?1 AND ts > ?2 AND author IS NULL
