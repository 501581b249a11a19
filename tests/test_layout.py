"""What the layers promise, beyond the direction of imports that `make lint` checks."""

import subprocess
import sys

WITHOUT_TORCH = """
import sys
sys.modules["torch"] = sys.modules["transformers"] = None
from presto_prompt import optimize
from presto_prompt.search import Problem, Race

assert Race(Problem(candidates=2, rows=2, budget=4)).ask(4)
rows = [{"input": str(n), "output": "yes"} for n in range(60)]
target = lambda messages: messages[0]["content"]
print(optimize(rows, target=target, prompt="no", candidates=["yes"], whitebox="none").verdict)
"""


def test_a_race_and_a_whole_run_need_no_torch():
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH], capture_output=True, text=True)
    assert done.stdout == "improved\n", done.stderr
