-- FULL syncs each commit, and `fullfsync` makes macOS mean it.
PRAGMA synchronous = FULL;
PRAGMA fullfsync = ON;
PRAGMA journal_size_limit = 67108864;
