"""run_send.py CLIENT URL: gets URL, then posts to it. It knows nothing of the gate."""

import sys
from urllib.error import HTTPError
from urllib.request import Request, urlopen

client, url = sys.argv[1:]


def by_urllib(method):
    try:
        return urlopen(Request(url, method=method)).status
    except HTTPError as refusal:
        return refusal.code


def by_requests(method):
    import requests

    return requests.request(method, url).status_code


def by_botocore(method):
    import boto3

    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    s3 = boto3.client("s3", "us-east-1", endpoint_url=url.rsplit("/", 2)[0], **keys)
    bucket, key = url.split("/")[-2:]
    call = s3.get_object if method == "GET" else s3.delete_object
    try:
        answer = call(Bucket=bucket, Key=key)
    except s3.exceptions.ClientError as refusal:
        answer = refusal.response
    return answer["ResponseMetadata"]["HTTPStatusCode"]


send = {"urllib": by_urllib, "requests": by_requests, "boto3": by_botocore}[client]
print(send("GET"), send("POST"))
