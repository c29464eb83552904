"""Runs moto and prints its port. Then makes one boto3 call for each line of JSON that it reads.

A line is [proxy, service, method, arguments]. With no proxy, it asks moto directly.
"""

import json
import re
import sys

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError
from botocore.parsers import ResponseParserError
from moto.server import ThreadedMotoServer

server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
server.start()
port = server.get_host_and_port()[1]
print(port)

session = boto3.Session("testing", "testing", region_name="us-east-1")
for line in sys.stdin:
    proxy, service, method, arguments = json.loads(line)
    config = Config(
        proxies={"http": proxy} if proxy else {},
        retries={"total_max_attempts": 1},
        s3={"addressing_style": "path"},
        defaults_mode="legacy",
    )
    host = "aws.localhost" if proxy else "127.0.0.1"
    client = session.client(service, endpoint_url=f"http://{host}:{port}", config=config)
    try:
        answer = getattr(client, method)(**arguments)
    except ClientError as error:
        answer = error.response
    except ResponseParserError as error:
        # A query service's client expects XML, and quotes the gate's JSON refusal instead.
        status = re.search(r'"status": ?(\d+)', str(error))[1]
        answer = {"ResponseMetadata": {"HTTPStatusCode": int(status)}}
    answer["status"] = answer.pop("ResponseMetadata")["HTTPStatusCode"]
    print(json.dumps(answer, default=str))
server.stop()
