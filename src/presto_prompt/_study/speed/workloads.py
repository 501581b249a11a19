"""The prompts and the synthetic pools that are timed."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from presto_prompt._messages import Message
from presto_prompt._study.speed.models import word
from presto_prompt._whitebox.pool.views import SOFT, View

EXEMPLARS = [
    ("The committee approved the plan.", "The plan was approved by the committee."),
    ("The artist thanked the judge.", "The judge was thanked by the artist."),
    ("The doctor called the lawyer.", "The lawyer was called by the doctor."),
    ("The students admired the author.", "The author was admired by the students."),
    ("The banker helped the tourist.", "The tourist was helped by the banker."),
]
_INSTRUCTIONS = [
    "Rewrite the sentence in the passive voice. Keep its tense, and add no other words.",
    "Swap the subject and the object without changing the meaning. Answer with one sentence.",
    "Turn the active sentence into a passive one that ends by naming who acted.",
    "Say the same thing, starting with the person or thing that the action was done to.",
]
_PEOPLE = ["pilot", "head teacher", "nurse", "young senator", "baker", "coach", "old sailor"]
_VERBS = ["praised", "followed", "warned", "recognised", "interviewed"]


def counted_view(shared: int) -> View:
    """For a random model: 110 prompt tokens, 5 of them soft after `shared`, and 64 new ones."""
    words = [word(token) for token in range(1, 106)]
    text = " ".join([*words[:shared], SOFT, *words[shared:]])
    return View(({"role": "user", "content": text},), "reply", 64)


def chats(count: int) -> list[list[Message]]:
    """What a search sends a target: four instructions, each on the same rows."""
    messages: list[list[Message]] = []
    for index in range(count):
        row, instruction = divmod(index, len(_INSTRUCTIONS))
        sentence = f"The {_PEOPLE[row % 7]} {_VERBS[row % 5]} the {_PEOPLE[(row + 3) % 7]}."
        question = f"Instruction: {_INSTRUCTIONS[instruction]}\n\nInput: {sentence}"
        messages.append(
            [
                {"role": "system", "content": "You are a helpful assistant."},
                {"role": "user", "content": question},
                {"role": "assistant", "content": "Output:"},
            ]
        )
    return messages


def draw_preimages(size: int) -> np.ndarray:
    """(N,) in the paper's proportions: 10,000 soft prompts form 6,500 preimages.

    4,742 of them share a preimage, with sizes by Zipf's law. Preimage 0 is about the largest.
    """
    rng = np.random.default_rng(0)
    tied, several = round(0.4742 * size), max(1, round(0.1242 * size))
    shares = 1 / np.arange(3, several + 3)
    sizes = 2 + rng.multinomial(tied - 2 * several, shares / shares.sum())
    sizes = np.concatenate((sizes, np.ones(size - tied, dtype=int)))
    return rng.permutation(np.repeat(np.arange(len(sizes)), sizes))


@dataclass(frozen=True)
class SyntheticPool:
    """Features that cluster by preimage, and true scores that depend on them smoothly."""

    features: Tensor  # (N, width)
    group: Tensor  # (N,)
    truth: Tensor  # (M,) below 0.9, so that no search ends early

    @classmethod
    def draw(cls, size: int, width: int, device: torch.device) -> "SyntheticPool":
        generator = torch.Generator(device).manual_seed(0)

        def normal(*shape: int) -> Tensor:
            return torch.randn(shape, generator=generator, device=device)

        group = torch.as_tensor(draw_preimages(size), device=device)
        centres = normal(int(group.max()) + 1, 32)
        latent = centres[group] + 0.3 * normal(size, 32)
        features = torch.tanh(latent @ normal(32, width) / 32**0.5) + 0.1 * normal(size, width)
        return cls(features, group, 0.9 * torch.sigmoid(centres[:, 0] + centres[:, 1].abs() - 1))

    def scores(self) -> Tensor:
        """(1, N) as the paper's search ends: 23% of the soft prompts have a score."""
        scored = (torch.bincount(self.group).cumsum(dim=0) <= 0.23 * len(self.group))[self.group]
        return torch.where(scored, self.truth[self.group], torch.nan)[None]
