-- A task's writes, whatever was stopped, and its entries that are not requests.
SELECT id, body, run, task, host FROM entries
WHERE task = ?1 AND id > ?2 AND id <= ?3
  AND (tier IS NULL OR tier IN ('write', 'irreversible') OR decision NOT IN ('passed', 'dropped'))
ORDER BY id DESC LIMIT ?4
