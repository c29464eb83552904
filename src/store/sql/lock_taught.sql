UPDATE taught SET version = version + 1
