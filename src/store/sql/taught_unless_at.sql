SELECT version, rules FROM taught WHERE version <> ?1
