SELECT *, EXISTS (SELECT 1 FROM notes WHERE hold = holds.id) AS noted FROM holds
