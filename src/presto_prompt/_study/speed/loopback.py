"""A chat endpoint on this machine, in a process of its own: python loopback.py MEDIAN SIGMA SLOW

A reply takes a log-normal time, and one in 100 takes SLOW seconds if that is not 0. It prints its
port, serves until its input is closed, and then prints what it counted.
"""

import asyncio
import json
import random
import re
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

BAYS = 7


@dataclass
class Server:
    median: float
    sigma: float
    slow: float
    replies: list[tuple[float, float]] = field(default_factory=list)  # when asked, and the delay

    async def serve(self) -> None:
        server = await asyncio.start_server(self._talk, "127.0.0.1", 0, backlog=1024)
        print(server.sockets[0].getsockname()[1], flush=True)
        await asyncio.to_thread(sys.stdin.read)
        span = max(map(sum, self.replies), default=0) - min(self.replies, default=[0])[0]
        busy = sum(delay for _, delay in self.replies)
        print(json.dumps({"calls": len(self.replies), "span": span, "busy": busy}))

    async def _talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.IncompleteReadError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                length = int(re.findall(rb"(?i)content-length: (\d+)", head)[0])
                body = await reader.readexactly(length)
                chance = random.Random(body)
                self.replies.append((time.monotonic(), delay := self._delay(chance)))
                await asyncio.sleep(delay)
                reply = json.dumps(_completion(json.loads(body), chance)).encode()
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(reply) + reply)
        writer.close()

    def _delay(self, chance: random.Random) -> float:
        if self.slow and chance.random() < 0.01:
            return self.slow
        return self.median * chance.lognormvariate(0, self.sigma)


def _completion(body: dict[str, Any], chance: random.Random) -> dict[str, Any]:
    """The target is right half of the time, so that there is always something to learn."""
    text = f"- Mind case {chance.randrange(10_000)}."
    if body["model"] == "target":
        parcel = int(re.findall(r"P(\d+)", body["messages"][-1]["content"])[-1])
        text = f"bay{(parcel + chance.randrange(2)) % BAYS}"
    message = {"role": "assistant", "content": text}
    return {
        "choices": [{"index": 0, "finish_reason": "stop", "message": message}],
        "usage": {"prompt_tokens": len(str(body["messages"])) // 4, "completion_tokens": 2},
    }


if __name__ == "__main__":
    median, sigma, slow = map(float, sys.argv[1:])
    asyncio.run(Server(median, sigma, slow).serve())
