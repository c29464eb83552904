SELECT true FROM runs
WHERE id = ?1 AND ended IS NULL AND (lease_until > clock_timestamp()) IS NOT TRUE
FOR UPDATE SKIP LOCKED
