INSERT INTO approvers (name, token, added) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING
