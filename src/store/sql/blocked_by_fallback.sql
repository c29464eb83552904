-- The inner limit bounds the work where rules or `--only-host` block a great deal.
SELECT id, body, run, task, host FROM entries
WHERE id IN (
    SELECT id FROM entries
    WHERE decision = 'blocked' AND decision <> 'passed'
    ORDER BY id DESC LIMIT 20000
) AND body LIKE '%"source":"' || ?1 || '"%'
ORDER BY id DESC LIMIT 5000
