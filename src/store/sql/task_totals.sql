-- A request may have several entries, which then share its number.
WITH latest AS (
    SELECT id, run, request FROM entries WHERE task = ?1 AND tier IS NOT NULL ORDER BY id DESC LIMIT ?2
)
SELECT
    (SELECT count(*) FROM notes WHERE task = ?1) AS notes,
    (SELECT count(*) FROM holds WHERE task = ?1) AS holds,
    (SELECT count(DISTINCT concat(run, ' ', coalesce(request, -id))) FROM latest) AS requests,
    (SELECT count(*) FROM latest) AS entries
