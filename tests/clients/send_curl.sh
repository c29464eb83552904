#!/bin/sh
# send_curl.sh PROXY CA_FILE METHOD URL BODY: sends one request and prints the answer's status.
exec curl --disable --silent --show-error --output /dev/null --write-out '%{http_code}\n' \
  --proxy "$1" --cacert "$2" --request "$3" "$4" ${5:+--data "$5"}
