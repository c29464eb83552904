INSERT INTO runs (id, listen, admin, started) VALUES (?1, ?2, ?3, ?4)
