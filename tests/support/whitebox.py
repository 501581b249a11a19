"""A scripted white box, for whole runs that load no weights."""

from types import SimpleNamespace

import numpy as np

from presto_prompt._whitebox.pool.pool import Pool


class Model:
    name, parameters, device = "scripted", 1, SimpleNamespace(type="cuda")

    def downloads(self):
        return {}

    def seconds_for(self, tokens):
        return 0

    def slow_path_notice(self):
        return None

    def chat(self, messages):
        return " ".join(message["content"] for message in messages)

    def encode(self, text):
        return text

    def log_likelihoods(self, prompts, answers, advance):
        advance(len(answers))
        return [-1.0] * len(answers)


def script_whitebox(monkeypatch, write):
    """`write(text, chance)` gives the instruction for a view's text. Returns the recipes built."""
    recipes = []

    def build_pool(recipe, model, advance):
        recipes.append(recipe)
        chance, views = np.random.default_rng(recipe.seed), recipe.phrased_views()
        read = [" ".join(turn["content"] for turn in view.chats()[0]) for view in views]
        texts = [write(read[source], chance) for source in recipe.sources()]
        features = chance.normal(size=(recipe.size, 4)).astype(np.float32)
        advance(recipe.size)
        return Pool.from_texts(texts, features, recipe.exemplar_keys, {"whitebox": model.name})

    monkeypatch.setattr(
        "presto_prompt._whitebox.pooling.open_whitebox", lambda settings, target: Model()
    )
    monkeypatch.setattr("presto_prompt._whitebox.pool.build.build_pool", build_pool)
    return recipes


def levels_below(top):
    return lambda text, chance: (
        f"Way {chance.integers(99)}: answer at level {chance.integers(top)}."
    )
