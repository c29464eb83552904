-- A `sending` entry says nothing that its outcome does not.
AND (outcome <> 'sending' OR NOT EXISTS (
    SELECT 1 FROM entries AS later
    WHERE later.run = entries.run AND later.request = entries.request AND later.id > entries.id
))
AND outcome IS NOT NULL
