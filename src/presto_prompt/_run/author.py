"""Open a job's proposer: try it with one call, and tell it what it should know of the task."""

from presto_prompt._eval.evaluator import Evaluator
from presto_prompt._eval.preflight import can_see, check_proposer
from presto_prompt._messages import IMAGE
from presto_prompt._run.allocation import Allocation
from presto_prompt._run.job import Job
from presto_prompt._settings.models import params_of
from presto_prompt._writers.author import Author, brief
from presto_prompt._writers.guide import GuideWriter
from presto_prompt._writers.proposer import Proposer, Volunteer


def open_author(job: Job, evaluator: Evaluator, allocation: Allocation) -> Author | None:
    """None without a proposer, or if a function target turns out not to write."""
    if (model := job.models.proposer) is None:
        return None
    session, task, settings = evaluator.session, job.task, job.settings
    caller, is_volunteer = session.caller(model, "proposer"), isinstance(model, Volunteer)
    if thinking_tokens := 0 if is_volunteer else check_proposer(session, caller):
        session.note(
            f"The proposer reasons first: its replies may take {thinking_tokens:,} more tokens."
        )
    inputs = [text for row in task.read_rows for text in row.inputs.values()]
    image = next(filter(None, map(IMAGE.search, inputs)), None)
    sees = image is not None and can_see(session, caller, image[0], thinking_tokens)
    if image and not sees:
        session.note(
            f"The writer {model.name} does not take images, so it reads the rows without them. "
            "A --proposer that can see would learn more."
        )
    share = allocation.for_proposals
    proposer = Proposer(session, caller, settings.seed, share, thinking_tokens, sees)
    params = params_of(settings)
    offered = (tool for row in task.open_rows for tool in (row.tools or {}).get("tools", ()))
    if tools := {tool["function"]["name"]: tool["function"] for tool in offered}:
        params["tools"] = list(tools.values())
    target = job.models.target
    name = None if target.identity() is None else f"the model {target.name.partition(':')[2]}"
    metric, required = evaluator.metric, evaluator.requirements
    briefing = brief(task.own, name, metric, params, settings.guidance, task.max_length, required)
    wishes = "\n".join(filter(None, [settings.guidance, evaluator.metric.rubric]))
    author = Author(session, proposer, briefing, task.own, inputs, task.privacy, wishes)
    guides = GuideWriter.of(task, author, may_reason=False)
    if is_volunteer and task.sources.drafts and not guides.can_write():
        session.note(
            f"{model.name} did not answer a question about your rows, so it writes no guide. "
            "A --proposer would."
        )
        return None
    return author
