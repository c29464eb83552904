UPDATE runs SET seq = ?2, head = ?3, last_request = coalesce(?4, last_request),
                first_hash = coalesce(first_hash, ?3), first_entry = coalesce(first_entry, ?5)
WHERE id = ?1
