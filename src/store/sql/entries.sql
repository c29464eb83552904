SELECT id, body FROM entries WHERE id > ?1 AND id < ?2
