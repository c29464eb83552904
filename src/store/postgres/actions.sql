-- From this version on there are entries of the kinds `action` and `witness`, which an older
-- writegate would report as tampering. The new version makes it ask for an upgrade.

CREATE TABLE taught (
    version bigint NOT NULL,
    rules   text NOT NULL
);
INSERT INTO taught VALUES (0, '');
