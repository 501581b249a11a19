"""How long auto and gepa wait for 300 calls: python benchmarks/rivals/wall_time.py

Both use the loopback server of `presto bench speed --part stragglers`, one after the other.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from arms import ARMS
from run import parser_of_flags
from task import open_task

from presto_prompt._study.speed import loopback


def main() -> None:
    serve = [sys.executable, loopback.__file__, "0.8", "0.8", "20"]
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
    ):
        assert server.stdout is not None
        url = f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        os.environ["PRESTO_CACHE_DIR"], source = folder, Path(folder, "parcels")
        source.mkdir()
        rows = [json.dumps({"input": f"P{n:06}", "output": f"bay{n % 7}"}) for n in range(450)]
        (source / "train.jsonl").write_text("\n".join(rows[:300]))
        (source / "test.jsonl").write_text("\n".join(rows[300:]))
        (source / "prompt.txt").write_text("Send the parcel to its bay.")
        words = [folder, f"{folder}/out", "--task", "parcels", "--concurrency", "64"]
        words += ["--target", "openai:target", "--base-url", url]
        words += ["--writer", "openai:writer", "--writer-base-url", url]
        flags = parser_of_flags(__doc__).parse_args(words)
        flags.calls = 300
        with open_task("parcels", flags) as task:
            for arm in ("auto", "gepa"):
                start, found = time.perf_counter(), ARMS[arm](task, flags)
                print(f"{arm}: {found.calls} calls in {time.perf_counter() - start:.0f} s")
        server.communicate()


if __name__ == "__main__":
    main()
