SELECT id, body FROM entries WHERE id > :after AND id < :before
