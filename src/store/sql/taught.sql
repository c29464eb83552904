SELECT rules FROM taught
