INSERT INTO reveals (run, hold, wanted, public_key) VALUES (?1, ?2, ?3, ?4) RETURNING id
