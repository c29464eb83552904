-- From this version on there are packed entries, and those of the kinds `action` and `witness`. An
-- older writegate would report them as tampering, and the new version makes it ask for an upgrade.

-- One row, with the text of a rule file. `version` counts its changes.
CREATE TABLE taught (
    version INTEGER NOT NULL,
    rules   TEXT NOT NULL
) STRICT;
INSERT INTO taught VALUES (0, '');

-- The task is paused only because every task was.
ALTER TABLE tasks ADD COLUMN paused_with_all INTEGER NOT NULL DEFAULT 0;
UPDATE tasks SET paused_with_all = 1 WHERE name = '*' AND state = 'paused';

-- A failure is found by the number of its write.
UPDATE entries SET request = body ->> 'request'
WHERE outcome IS NULL AND json_valid(body) AND body ->> 'event' = 'failure';
