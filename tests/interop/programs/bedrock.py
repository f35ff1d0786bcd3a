"""Streams a reply through Bedrock's Converse and InvokeModel: bedrock.py MODEL."""

import json
import sys

import boto3

client = boto3.client("bedrock-runtime", region_name="us-east-1")
messages = [{"role": "user", "content": [{"text": "Hello"}]}]
for event in client.converse_stream(modelId=sys.argv[1], messages=messages)["stream"]:
    print(event["contentBlockDelta"]["delta"]["text"])
for event in client.invoke_model_with_response_stream(modelId=sys.argv[1], body=json.dumps({"messages": []}))["body"]:
    print(event["chunk"]["bytes"].decode())
