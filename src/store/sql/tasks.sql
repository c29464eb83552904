-- Hops from name to name in the index, instead of reading every entry.
WITH RECURSIVE seen (name) AS (
    SELECT min(task) FROM entries
    UNION ALL
    SELECT (SELECT min(task) FROM entries WHERE task > name) FROM seen WHERE name IS NOT NULL
), known (id) AS (
    SELECT name FROM seen WHERE name IS NOT NULL AND name <> '?'
    UNION
    SELECT name FROM tasks WHERE name <> '*'
)
SELECT id, tasks.* FROM known
JOIN tasks ON name = coalesce((SELECT name FROM tasks AS own WHERE own.name = id), '*')
ORDER BY id
