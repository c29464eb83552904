SELECT name, added FROM approvers ORDER BY lower(name)
