UPDATE runs SET ended = ?2, crashed = ?3 WHERE id = ?1
