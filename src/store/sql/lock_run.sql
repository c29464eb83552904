UPDATE runs SET seq = seq WHERE id = ?1
