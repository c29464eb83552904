UPDATE runs SET seq = ?2, head = ?3, last_request = coalesce(?4, last_request) WHERE id = ?1
