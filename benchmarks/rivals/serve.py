"""A local model as an endpoint that many arms share: python benchmarks/rivals/serve.py MODEL

Requests join a running batch, and all that precedes a request's last turn is read once and kept.
Replies are greedy, and are remembered in --memo, so arms that ask the same get the same.
"""

import argparse
import json
import queue
import sqlite3
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import psutil
import torch
from bfloat16 import ShortKeyValues

from presto_prompt._hashing import digest
from presto_prompt._whitebox.engine import prefixes
from presto_prompt._whitebox.engine.fast import FastBatch
from presto_prompt._whitebox.engine.llama import Llama
from presto_prompt._whitebox.engine.model import LocalModel
from presto_prompt._whitebox.engine.prompts import Prompts, common_length

_TOKENS_OF_A_SLOT = 600
_SECONDS_BETWEEN_STEPS = 4
_LONGEST_TURN = 300  # tokens; a longer one is read as a prefix
_KEPT_BYTES_OF_A_SLOT, _TOKENS_AT_ONCE = 1e8, 768


@dataclass(eq=False)
class Row:
    prompt: list[int]
    shared: int  # tokens before the last turn
    limit: int
    reply: list[int] = field(default_factory=list)
    ended: Future[str] = field(default_factory=Future)

    @property
    def tokens(self) -> list[int]:
        return self.prompt + self.reply

    @property
    def prefix(self) -> tuple[int, ...]:
        return tuple(self.tokens[: self.shared])


def free_cores() -> Iterator[int]:
    """How many no other process is using. Threads that share a core wait long for each other."""
    cores, own, since, free = psutil.cpu_count() or 1, psutil.Process(), 0.0, 1
    while True:
        if time.monotonic() - since > 1:
            others = (cores * psutil.cpu_percent() - own.cpu_percent()) / 100
            since, free = time.monotonic(), max(1, min(cores, round(cores - others - 0.15)))
        yield free


@torch.inference_mode()
def decode(model: LocalModel, arriving: queue.Queue[Row], slots: int) -> None:
    """A row that has filled its slot waits for a new one, with all its tokens as its prefix."""
    llama, prefixes._MOST_BYTES = Llama(model.engine.network), _KEPT_BYTES_OF_A_SLOT * slots
    kept = prefixes.KeptPrefixes(llama, ShortKeyValues)
    batch = FastBatch(llama, ShortKeyValues, kept, Prompts([[0]]), _TOKENS_OF_A_SLOT, slots)
    waiting, live = list[Row](), list[Row]()
    for cores in free_cores():
        torch.set_num_threads(cores)
        while not (waiting or live) or not arriving.empty():
            waiting.append(arriving.get())
        logits = [batch.step(torch.tensor([row.reply[-1] for row in live]))] if live else []
        until = time.monotonic() + _SECONDS_BETWEEN_STEPS
        while waiting and slots - len(live) >= min(slots // 8, len(waiting)):
            if time.monotonic() > until:
                break
            prefix = waiting[0].prefix
            alike = [row for row in waiting if row.prefix == prefix]
            known = kept._nearest(prefix)[0]
            for end in range(known + _TOKENS_AT_ONCE, len(prefix) - 64, _TOKENS_AT_ONCE):
                kept.store_of(prefix[:end], batch._read_prefix)
            if len(prefix) > known + 64:
                print(f"{time.strftime('%X')} read {len(prefix) - known:,} tokens", flush=True)
            batch._plan = {tuple(row.tokens): prefix for row in alike}
            alike = alike[: batch.room([row.tokens for row in alike])]
            logits.append(batch.admit([row.tokens for row in alike])[1])
            live, waiting = live + alike, [row for row in waiting if row not in alike]
        going = []
        for row, token in zip(live, torch.cat(logits).argmax(1).tolist(), strict=True):
            row.reply.append(token)
            if token == model.tokenizer.eos_token_id or len(row.reply) >= row.limit:
                row.ended.set_result("stop" if token == model.tokenizer.eos_token_id else "length")
            elif len(row.tokens) - row.shared >= _TOKENS_OF_A_SLOT:
                row.shared = len(row.tokens) - 1
                waiting.append(row)
            else:
                going.append(row)
        holes = (place for place in range(len(going), len(live)) if live[place] in going)
        order = [place if live[place] in going else next(holes) for place in range(len(going))]
        batch.keep(order)
        live = [live[place] for place in order]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--port", type=int, default=8300)
    parser.add_argument("--memo", default=":memory:")
    parser.add_argument("--slots", type=int, default=64, help="Rows at once. Memory grows with it")
    flags = parser.parse_args()
    model, arriving, lock = LocalModel(flags.model), queue.Queue[Row](), threading.Lock()
    memo = sqlite3.connect(flags.memo, check_same_thread=False, isolation_level=None)
    memo.execute("create table if not exists replies (key text primary key, body text)")

    def answer(request: dict[str, Any]) -> str:
        messages = request["messages"]
        limit = request.get("max_completion_tokens") or request["max_tokens"]
        key, emptied = digest([messages, limit]), [*messages[:-1], messages[-1] | {"content": "\0"}]
        with lock:
            if known := memo.execute("select body from replies where key = ?", [key]).fetchone():
                return str(known[0])
            prompt, start = (model.encode(model.chat(chat)) for chat in (messages, emptied))
        shared = common_length(prompt, start)
        row = Row(
            prompt, shared if len(prompt) - shared < _LONGEST_TURN else len(prompt) - 1, limit
        )
        arriving.put(row)
        reason = row.ended.result()
        with lock:
            message = {"role": "assistant", "content": model.text(row.reply)}
            usage = {"prompt_tokens": len(prompt), "completion_tokens": len(row.reply)}
            choice = {"index": 0, "finish_reason": reason, "message": message}
            body = json.dumps({"model": request["model"], "choices": [choice], "usage": usage})
            memo.execute("insert or replace into replies values (?, ?)", [key, body])
        return body

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            pass

        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if request.get("temperature"):
                return self.send_error(400, "This server does not sample.")
            body = answer(request).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    ThreadingHTTPServer.request_queue_size = 512
    server = ThreadingHTTPServer(("127.0.0.1", flags.port), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    decode(model, arriving, flags.slots)


if __name__ == "__main__":
    main()
