"""Have a model say which domain a class is in."""

import re

from classmill.answers.replies.marks import after_thinking
from classmill.core.markdown import fenced
from classmill.discovery.domains import DOMAINS
from classmill.llm.asker import Asker
from classmill.llm.budget import NotAskedError, WaitingError
from classmill.llm.models import Model, Question, RequestError, Sampling, TransientRequestError
from classmill.llm.prompting import Prompts
from classmill.store.results import Row

_LONGEST_SHOWN = 6_000


def relabel(asker: Asker, prompts: Prompts, model: Model, max_tokens: int | None, row: Row) -> bool:
    """Without a clear reply the row keeps its label. False if a later run may yet get one."""
    code, names = fenced(row["human_written_code"][:_LONGEST_SHOWN]), ", ".join(DOMAINS)
    prompt = prompts.fill("compose-domain", code=code, class_name=row["class_name"], domains=names)
    about = row["class_id"], "compose", "domain"
    try:
        reply = asker.ask(Question(model, prompt, Sampling(0.0, max_tokens), *about)).text
    except (TransientRequestError, NotAskedError, WaitingError):
        return False
    except RequestError:
        return True
    words = re.findall("[a-z]+", after_thinking(reply, "").lower())
    if len(named := {*DOMAINS, "none"}.intersection(words)) == 1:
        domain = None if "none" in named else named.pop()
        row |= {"domain": domain, "domain_labelled_by": f"model-labelled: {model.name}"}
    return True
