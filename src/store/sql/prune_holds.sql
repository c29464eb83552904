DELETE FROM holds
WHERE open = 0 AND created < ?1 AND (state <> 'sending' OR run IN (SELECT id FROM runs WHERE ended IS NOT NULL))
