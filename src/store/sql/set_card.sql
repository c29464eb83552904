UPDATE holds SET card = ?2 WHERE id = ?1
