SELECT * FROM holds WHERE open = 1 AND state = 'pending' ORDER BY created, id
