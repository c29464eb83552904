INSERT INTO runs (id, listen, admin, started, task) VALUES (?1, ?2, ?3, ?4, ?5)
