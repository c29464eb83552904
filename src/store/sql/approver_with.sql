SELECT name FROM approvers WHERE token = ?1
