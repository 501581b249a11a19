"""What predicts an instruction's score: python benchmarks/predictors.py FOLDER [LANDSCAPE ...]

Each figure is a correlation with the score's log-odds. For words and features it is that of a
left-out instruction's prediction, by the race's Gaussian process on all the others. A preimage's
size and a likelihood need no score at all. What the local model computes is kept in FOLDER.
"""

import argparse
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from replays import FOLDER

from presto_prompt._search.base import Problem
from presto_prompt._search.prior import Prior
from presto_prompt._study.landscape import Landscape
from presto_prompt._study.paper import induction
from presto_prompt._whitebox.engine.model import LocalModel, open_model
from presto_prompt._whitebox.writers.likelihood import ROWS, likelihoods

_TEXTS_AT_ONCE = 32
_LIKELIEST = 10


def left_out(problem: Problem, y: np.ndarray) -> np.ndarray:
    """ŷ_i = y_i - (K⁻¹y)_i / K⁻¹_ii, for y with a mean of 0."""
    prior = Prior(problem)
    inverse = np.linalg.inv([prior.covariance(i) for i in range(problem.candidates)])
    return y - inverse @ y / inverse.diagonal()


@torch.inference_mode()
def own_features(model: LocalModel, texts: list[str]) -> np.ndarray:
    """(2, M, width) the mean state of each text's own tokens, in the middle layer and the last."""
    rows = [model.encode(f"Instruction: {text}") for text in texts]
    order, states = np.argsort([len(row) for row in rows]), []
    for batch in np.array_split(order, len(order) // _TEXTS_AT_ONCE + 1):
        ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(rows[i]) for i in batch], True)
        layers = model.engine.network.model(ids, output_hidden_states=True).hidden_states
        both = torch.stack([layers[len(layers) // 2], layers[-1]]).float()
        # The first token's state is huge, and the same for every text.
        states += [both[:, place, 1 : len(rows[i])].mean(dim=1) for place, i in enumerate(batch)]
    return torch.stack(states, dim=1).numpy()[:, order.argsort()]


def kept(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    if not path.exists():
        start = time.perf_counter()
        np.save(path, compute())
        print(f"{path.stem}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
    return np.load(path)


def cells(path: Path, flags: argparse.Namespace) -> list[str]:
    landscape, model = Landscape.load(path), open_model(flags.model)
    texts, (count, rows) = landscape.instructions or [], landscape.scores.shape
    task = next(task for task in induction.TASKS if path.stem.startswith(task))
    others = induction.read_task(task, "execute", flags.data_dir)[:ROWS]
    _ = model.engine  # Loads the weights, which is not timed.
    file = flags.folder / f"{path.stem}-{Path(flags.model).name}"
    likelihood = kept(Path(f"{file}-likelihood.npy"), lambda: likelihoods(model, texts, others))
    if flags.store:
        about = landscape.about | {"likelihood": flags.model}
        replace(landscape, likelihood=likelihood, about=about).save(path)
    middle, last = kept(Path(f"{file}-features.npy"), lambda: own_features(model, texts))

    right = landscape.scores.sum(axis=1)
    y = np.log((right + 0.5) / (rows - right + 0.5))
    y -= y.mean()
    sizes = {"candidates": count, "rows": rows, "budget": 0}
    signals = (
        left_out(Problem(**sizes, instructions=texts), y),
        left_out(Problem(**sizes, features=landscape.features, group=landscape.group), y),
        left_out(Problem(**sizes, features=middle, group=np.arange(count)), y),
        left_out(Problem(**sizes, features=last, group=np.arange(count)), y),
        np.bincount(landscape.group, minlength=count),
        likelihood,
    )
    likeliest = right[np.argsort(-likelihood)[:_LIKELIEST]].max()
    best = f"{100 * likeliest / rows:.0f} of {100 * right.max() / rows:.0f}"
    return [*(f"{np.corrcoef(signal, y)[0, 1]:.2f}" for signal in signals), best]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("landscapes", type=Path, nargs="*", default=sorted(FOLDER.glob("*.npz")))
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--store", action="store_true", help="Put the likelihoods in the files")
    flags = parser.parse_args()
    flags.folder.mkdir(parents=True, exist_ok=True)
    heading = "Words | g(z) | Own text, middle layer | Last layer | Preimage's size | Likelihood"
    print(f"| Landscape | {heading} | Best of the {_LIKELIEST} likeliest |\n" + "|---" * 8 + "|")
    for path in flags.landscapes:
        print(f"| `{path.stem}` | {' | '.join(cells(path, flags))} |", flush=True)


if __name__ == "__main__":
    main()
