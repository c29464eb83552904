DELETE FROM holds WHERE open = 0 AND state <> 'sending' AND created < ?1
