SELECT image FROM notes WHERE id = ?1 AND image IS NOT NULL
