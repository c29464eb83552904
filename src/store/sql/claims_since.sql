SELECT count(*) AS notes, coalesce(sum(length(image)), 0) AS bytes FROM notes WHERE task = ?1 AND ts > ?2 AND author IS NULL
