SELECT runs.id FROM runs JOIN entries ON entries.id = first_entry
WHERE ended IS NULL AND body LIKE '%' || ?1 || '%'
