SELECT key, added FROM keys ORDER BY added, key
