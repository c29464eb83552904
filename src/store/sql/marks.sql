SELECT
    (SELECT coalesce(max(id), 0) FROM entries) AS entry,
    concat(
        (SELECT max(id) FROM notes), ':',
        (SELECT group_concat(id || client_present) FROM holds WHERE open = 1 AND state = 'pending')
    ) AS holds,
    (SELECT group_concat(concat(name, state, changed_at)) FROM tasks) AS tasks
