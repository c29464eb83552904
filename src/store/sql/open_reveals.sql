SELECT id, hold, wanted, public_key FROM reveals WHERE run = ?1 AND answer IS NULL
