UPDATE reveals SET answer = ?2 WHERE id = ?1
