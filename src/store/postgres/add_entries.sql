WITH added AS (
    INSERT INTO entries (id, run, seq, body, hash, signature, request, task, host, tier, decision, outcome)
    SELECT coalesce(id, nextval('positions')), run, seq, body, hash, signature, request, task, host, tier, decision, outcome
    FROM unnest(
        ?1::bigint[], ?2::text[], ?3::bigint[], ?4::text[], ?5::bytea[], ?6::bytea[],
        ?7::bigint[], ?8::text[], ?9::text[], ?10::text[], ?11::text[], ?12::text[]
    ) AS given (id, run, seq, body, hash, signature, request, task, host, tier, decision, outcome)
    RETURNING id
)
SELECT max(id) FROM added
