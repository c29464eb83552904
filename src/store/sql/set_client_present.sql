UPDATE holds SET client_present = ?2 WHERE id = ?1
