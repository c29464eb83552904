SELECT runs.id FROM runs JOIN entries ON entries.id = first_entry
WHERE runs.id = ?1 AND body LIKE '%' || ?2 || '%'
