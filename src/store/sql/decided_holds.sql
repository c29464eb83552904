SELECT id FROM holds WHERE open = 1 AND run = ?1 AND state <> 'pending'
