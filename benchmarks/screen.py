"""Look for landscapes with room: python benchmarks/screen.py FOLDER TASK:TARGET[:VIEW] ...

Each is sampled as a small landscape in FOLDER, on other rows than `record.sh` uses. No search
method runs. A sample's room is that of a full landscape in proportion: its best instruction,
against the best of a sixth of them, both judged on the other half of the rows.
"""

import argparse
from pathlib import Path

import numpy as np

from presto_prompt._calls.progress import Observer
from presto_prompt._study.landscape import Landscape
from presto_prompt._study.record import Recording, record
from presto_prompt._study.replay import split

SMOL = "HuggingFaceTB/SmolLM2-{}-Instruct"
_DRAWS = 200


def sample(task: str, target: str, view: str, flags: argparse.Namespace) -> Landscape:
    path = flags.folder / f"{task}-{target}-{view}.npz"
    if path.exists():
        return Landscape.load(path)
    settings = Recording(
        task,
        target="hf:" + (f"google/{target}" if target.startswith("flan") else SMOL.format(target)),
        whitebox=SMOL.format("360M"),
        view=view,
        pool_size=64 if view == "paper" else 128,
        views=8,
        rows=16,
        seed=1,
        max_tokens=6,
        params={"stop": "\n"},
        concurrency=128,
        data_dir=flags.data_dir,
    )
    return record(settings, path, Observer())


def room_in_proportion(landscape: Landscape) -> float:
    gains = []
    for seed in range(_DRAWS):
        visible, test = (half.mean(axis=1) for half in split(landscape, seed))
        order = np.random.default_rng(seed).permutation(len(test))
        sixth = order[: max(1, len(order) // 6)]
        gains.append(test[order[visible[order].argmax()]] - test[sixth[visible[sixth].argmax()]])
    return float(np.mean(gains))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("samples", nargs="+")
    parser.add_argument("--data-dir", type=Path)
    flags = parser.parse_args()
    print("| Task | Target | View | Instructions | Best | Median | Room |\n" + "|---" * 7 + "|")
    for name in flags.samples:
        task, target, view, *_ = *name.split(":"), "default"
        landscape = sample(task, target, view, flags)
        means, room = 100 * landscape.scores.mean(axis=1), 100 * room_in_proportion(landscape)
        figures = f"{len(means)} | {means.max():.0f} | {np.median(means):.0f} | {room:.0f}"
        print(f"| `{task}` | {target} | {view} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
