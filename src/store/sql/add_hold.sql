INSERT INTO holds (id, run, task, endpoint, state, created, due, aborts, card, repeats)
VALUES (?1, ?2, ?3, ?4, 'pending', ?5, ?6, ?7, ?8,
        (SELECT id FROM holds WHERE endpoint = ?4 ORDER BY created DESC LIMIT 1))
