UPDATE taught SET rules = ?1
