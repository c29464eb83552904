SELECT * FROM holds WHERE open = 1 AND run = ?1
