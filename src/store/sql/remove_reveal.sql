DELETE FROM reveals WHERE id = ?1
