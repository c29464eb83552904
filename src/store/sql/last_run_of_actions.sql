SELECT id, first_hash FROM runs WHERE number = (SELECT max(number) FROM runs) AND listen = ''
