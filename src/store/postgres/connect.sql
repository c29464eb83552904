SELECT
    set_config('search_path', 'writegate', false),
    set_config('lock_timeout', '3s', false),
    set_config('jit', 'off', false),
    -- A gate that freezes must not keep its locks.
    set_config('idle_in_transaction_session_timeout', ?1, false),
    -- A write leaves only once its entry is on disk, whatever the server's default.
    set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), false)
