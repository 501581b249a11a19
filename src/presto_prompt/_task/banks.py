"""Fit the weights by which a prompt finds an input's nearest examples."""

from presto_prompt._prompt.bank import Bank, trigrams
from presto_prompt._prompt.demos import Demo


def fit_bank(demos: tuple[Demo, ...]) -> Bank | None:
    """The bank of these examples. None if they have no word to be found by."""
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow to import

    questions = [demo.question for demo in demos]
    if not any(map(trigrams, questions)):
        return None
    fitted = TfidfVectorizer(analyzer=trigrams).fit(questions)
    weights = zip(fitted.get_feature_names_out(), fitted.idf_.round(3).tolist(), strict=True)
    return Bank(demos, dict(weights))
