DELETE FROM entries WHERE id > ?4 AND id <= ?3 AND run = ?1 AND seq > 1 AND seq <= ?2
