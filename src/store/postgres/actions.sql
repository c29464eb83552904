-- From this version on there are entries of the kinds `action` and `witness`, which an older
-- writegate would report as tampering. The new version makes it ask for an upgrade.

CREATE TABLE taught (
    version bigint NOT NULL,
    rules   text NOT NULL
);
INSERT INTO taught VALUES (0, '');

ALTER TABLE tasks ADD COLUMN paused_with_all bigint NOT NULL DEFAULT 0;
UPDATE tasks SET paused_with_all = 1 WHERE name = '*' AND state = 'paused';

-- A failure is found by the number of its write.
UPDATE entries SET request = substring(body FROM '"event":"failure","request":([0-9]{1,18}),')::bigint
WHERE outcome IS NULL AND task IS NOT NULL;
