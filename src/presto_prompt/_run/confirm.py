"""Confirm a finished run on fresh rows: `evaluate --run`."""

from typing import Any

from presto_prompt._data.copies import cluster_numbers
from presto_prompt._data.example import Example
from presto_prompt._errors import InputError
from presto_prompt._run.record import Details, Record, has_new_winner
from presto_prompt._settings.settings import Evaluate


def as_in_run(settings: Evaluate, record: Record) -> Evaluate:
    """The run's own choices, wherever the user has made none now."""
    details, metric = record["details"], record["details"]["metric"]
    if settings.prompt is not None:
        raise InputError("--run compares the run's own two prompts. Leave out --prompt.")
    if details["template"].get("is_program"):
        raise InputError(f"{settings.run} optimised a program, which `evaluate` cannot run.")
    if details.get("baseline_target"):
        raise InputError(
            f"{settings.run} compared two models. Score its exported prompt with --prompt-file."
        )
    if not has_new_winner(record):
        raise InputError(f"{settings.run} has no new instruction to confirm. Use --prompt instead.")
    # A run's folder may come from someone else, so it never chooses code to run or where keys go.
    if settings.target is None and (details["base_url"] or ":" not in details["target"]):
        raise InputError("Repeat the run's --target, with its --base-url if it had one.")
    if settings.target is None and details["target"].startswith("python:"):
        raise InputError(f"Repeat the run's --target {details['target']}.")
    if settings.metric is None and metric["is_function"]:
        raise InputError(f"Repeat the run's --metric {metric['name']}.")
    if settings.judge is None and metric["judge"] not in (None, details["target"]):
        raise InputError(f"Repeat the run's --judge {metric['judge']}.")
    if settings.reasoning and not details.get("answer_cue"):
        raise InputError(f"{settings.run} was searched without --reasoning. Leave it out.")
    remembered: dict[str, Any] = {
        "target": details["target"],
        "input": details["template"]["columns"],
        "answer_field": metric["answer_field"],
    }
    if settings.target in (None, details["target"], [details["target"]]):
        remembered |= {"params": details["params"] or None, "max_tokens": details["max_tokens"]}
    if settings.metric is None:
        remembered |= {"metric": metric["name"], "rubric": metric["rubric"]}
    unset = {name: value for name, value in remembered.items() if getattr(settings, name) is None}
    return settings.model_copy(update=unset | {"reasoning": bool(details.get("answer_cue"))})


def flags_to_repeat(details: Details) -> list[str]:
    """What `as_in_run` does not take from the folder."""
    metric = details["metric"]
    is_named = details["base_url"] or details["target"].startswith("python:")
    flags = {
        "--target": is_named and details["target"],
        "--base-url": details["base_url"],
        "--api-key-env": details["api_key_env"],
        "--metric": metric["is_function"] and metric["name"],
        "--judge": metric["judge"] != details["target"] and metric["judge"],
    }
    return [word for flag, value in flags.items() if value for word in (flag, value)]


def fresh_rows(rows: list[Example], record: Record, warnings: list[str]) -> list[Example]:
    seen = set(record["details"]["seen_rows"])
    clusters = list(zip(cluster_numbers(rows), rows, strict=True))
    tied = {cluster for cluster, row in clusters if row.family in seen}
    fresh = list({row.key: row for cluster, row in clusters if cluster not in tied}.values())
    if not fresh:
        raise InputError("The run has already seen every one of these rows. Give new ones.")
    if len(fresh) < len(rows):
        warnings.append(f"Left out {len(rows) - len(fresh):,} rows that are not new to the run.")
    return fresh
