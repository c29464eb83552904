SELECT id FROM runs WHERE ended IS NULL AND lease_until > clock_timestamp()
