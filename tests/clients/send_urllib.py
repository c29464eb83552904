"""send_urllib.py PROXY CA_FILE METHOD URL BODY: sends one request, prints the answer's status."""

import ssl
import sys
from urllib.error import HTTPError
from urllib.request import HTTPSHandler, ProxyHandler, Request, build_opener

proxy, ca_file, method, url, body = sys.argv[1:]

context = ssl.create_default_context(cafile=ca_file)
context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13 on
opener = build_opener(ProxyHandler({"http": proxy, "https": proxy}), HTTPSHandler(context=context))
try:
    print(opener.open(Request(url, body.encode() or None, method=method)).status)
except HTTPError as refusal:
    print(refusal.code)
