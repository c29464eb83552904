SELECT answer FROM reveals WHERE id = ?1 AND answer IS NOT NULL
