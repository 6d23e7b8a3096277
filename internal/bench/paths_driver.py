"""Times the call on each line of standard input. Every method of the client but ask_stream is one call of request."""

import base64
import json
import sys
import time
from urllib.parse import parse_qsl

import httpx

from ringfence import Ringfence, RingfenceError

http = httpx.Client(timeout=300)
for line in sys.stdin.buffer:
    call = json.loads(line)
    client = Ringfence(call["url"], call["token"], http=http)
    body = base64.b64decode(call["file"]) if "file" in call else call.get("json")
    began = time.perf_counter()
    try:
        if isinstance(body, dict) and body.get("stream"):
            list(client.ask_stream(**body))
        else:
            client.request(call["method"], call["path"], query=dict(parse_qsl(call["query"])), body=body)
        reply = {"seconds": time.perf_counter() - began}
    except RingfenceError as error:
        reply = {"error": str(error)}
    print(json.dumps(reply), flush=True)
