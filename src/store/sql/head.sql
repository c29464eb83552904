SELECT seq, head FROM runs WHERE id = ?1
