-- From this version on there are entries of the kinds `action` and `witness`, which an older
-- writegate would report as tampering. The new version makes it ask for an upgrade.

-- One row, with the text of a rule file. `version` counts its changes.
CREATE TABLE taught (
    version INTEGER NOT NULL,
    rules   TEXT NOT NULL
) STRICT;
INSERT INTO taught VALUES (0, '');
