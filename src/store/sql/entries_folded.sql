-- Leaves out a `sending` entry once its request has an outcome, which repeats all of it.
AND (outcome <> 'sending' OR NOT EXISTS (
    SELECT 1 FROM entries AS later
    WHERE later.run = entries.run AND later.request = entries.request AND later.id > entries.id
))
AND outcome IS NOT NULL
