UPDATE holds SET state = ?2, status = ?3, open = 0 WHERE id = ?1
