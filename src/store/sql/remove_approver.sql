DELETE FROM approvers WHERE lower(name) = lower(?1)
