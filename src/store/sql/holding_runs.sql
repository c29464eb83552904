SELECT run, min(id) AS id FROM holds WHERE open = 1 AND task = ?1 AND state = 'pending' GROUP BY run
