SELECT name, added FROM approvers ORDER BY name
