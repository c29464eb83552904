-- A run that cleans up after a dead one records its holds under the number 0.
SELECT id FROM entries
WHERE run IN (SELECT id FROM runs) AND request = 0 AND body LIKE '%"hold":"' || ?1 || '"%'
