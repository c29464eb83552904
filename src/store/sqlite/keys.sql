-- The public key of each gate, and of whoever pruned.
CREATE TABLE keys (
    key   TEXT PRIMARY KEY,
    added INTEGER NOT NULL
) STRICT;
INSERT INTO keys (key, added)
SELECT body ->> 'key', min(started) FROM runs JOIN entries ON entries.id = runs.first_entry
WHERE json_valid(body) AND body ->> 'key' IS NOT NULL
GROUP BY 1;
