UPDATE entries SET signature = ?2 WHERE id = ?1
