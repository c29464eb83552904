DELETE FROM approvers WHERE name = ?1 RETURNING name
