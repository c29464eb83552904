SELECT * FROM holds WHERE open = 1 AND task = ?1
