-- Leaves out an entry once its request has a later one, which repeats all of it.
-- The number 0 is shared by all the holds that a run took over from dead ones.
-- The braces are replaced by the test for an entry that is listed in any case.
AND outcome IS NOT NULL
AND ({} OR request = 0 OR NOT EXISTS (
    SELECT 1 FROM entries AS later
    WHERE later.run = entries.run AND later.request = entries.request AND later.id > entries.id
        AND later.outcome IS NOT NULL
))
