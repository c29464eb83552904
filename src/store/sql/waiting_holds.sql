-- A hold that was made while its task was being cancelled is not left waiting.
SELECT id FROM holds WHERE open = 1 AND run = ?1 AND state = 'pending'
    AND NOT EXISTS (SELECT 1 FROM tasks WHERE name = holds.task AND tasks.state = 'cancelled')
