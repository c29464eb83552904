SELECT
    concat(
        (SELECT max(id) FROM notes), ':',
        (SELECT string_agg(concat(id, client_present), ',') FROM holds WHERE open = 1 AND state = 'pending')
    ) AS holds,
    (SELECT string_agg(concat(name, state, changed_at), ',') FROM tasks) AS tasks
