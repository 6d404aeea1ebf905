"""The classes that problems are composed from, by domain, and the first draw of their pairs."""

import re
from collections import Counter

from classmill.answers.replies.marks import without_thinking
from classmill.composing.options import JUDGES, CompositionOptions
from classmill.composing.pairs import MOST_USES, Pair, Pairs
from classmill.core.errors import ClassmillError
from classmill.core.markdown import fenced
from classmill.core.settings import Settings
from classmill.discovery.domains import DOMAINS
from classmill.llm.asker import Asker
from classmill.llm.budget import NotAskedError, WaitingError
from classmill.llm.models import Model, Question, RequestError, Sampling, TransientRequestError
from classmill.llm.prompting import Prompts
from classmill.selection.domains import domains_of
from classmill.selection.pool import Funnel, Pool
from classmill.store.results import Row
from classmill.store.store import Store

_LONGEST_SHOWN = 6_000


class SourceClasses:
    def __init__(self, store: Store, settings: Settings, options: CompositionOptions) -> None:
        self._options, self._asked = options, options.asked(settings)
        pool = Pool(store, settings, options.choice)
        pool.require_contexts()
        pool.keep("nested", "is_top_level")
        # A composed class is new code, and need not import what its sources did.
        levels = "dependency_level IN ('builtins', 'stdlib')" if options.paper else "true"
        pool.keep("dependencies", levels)
        pool.keep("few_methods", "CountDeclMethod >= 5")
        pool.keep("size", "CountLine BETWEEN 40 AND 800")
        pool.load()
        pool.drop_copies(of_known_code=True)
        self._funnel, self.rows = pool.funnel, {row["class_id"]: row for row in pool.rows}
        for class_id, domain in domains_of(pool.connection, pool.rows).items():
            self.rows[class_id] |= {"domain": domain, "domain_labelled_by": "keywords"}

    def _by_domain(self) -> dict[str, list[str]]:
        return {
            domain: [i for i, row in self.rows.items() if row["domain"] == domain]
            for domain in DOMAINS
        }

    def first_draw(self) -> tuple[Pairs, list[Pair]]:
        by_domain, quotas, count = self._by_domain(), self._options.quotas, self._options.count
        pairs = Pairs(by_domain, self._options.choice.seed)
        if len(drawn := pairs.draw(quotas)) < count:
            kinds = Counter(pair.kind for pair in drawn)
            sizes = ", ".join(f"{len(ids):,} {name}" for name, ids in by_domain.items() if ids)
            raise ClassmillError(
                f"The pool is too small for {count:,} problems. With at most "
                f"{MOST_USES} uses of a class, it gives {kinds['within']:,} of "
                f"{quotas['within']:,} pairs within a domain and {kinds['across']:,} of "
                f"{quotas['across']:,} across two. "
                f"{self._funnel.text()} By domain it has {sizes or 'none'}. "
                "Add classes with `classmill build`, or change --count or --within."
            )
        return pairs, drawn

    def summary(self) -> Row:
        domains = {domain: len(ids) for domain, ids in self._by_domain().items()}
        funnel = Funnel("labelled", len(self.rows))
        funnel.remove("no_domain", len(self.rows) - sum(domains.values()))
        steps = [*self._funnel.steps, funnel.steps[-1]]
        return {"pool": sum(domains.values()), "domains": domains, "funnel": steps}

    def dry_run(self) -> Row:
        options, (_, drawn) = self._options, self.first_draw()
        drawn = drawn[: options.most_pairs]
        calls = 3 + JUDGES + (not options.paper)  # fuse, test and solve; judge; solve blind
        return {
            "benchmark": options.name,
            "requested": options.count,
            **self._asked,
            "dry_run": True,
            **self.summary(),
            **options.quotas,
            "calls": calls * len(drawn),
            "most_calls_per_pair": calls + options.repairs,
            "pairs": [pair._asdict() for pair in drawn],
        }


def relabel(asker: Asker, prompts: Prompts, model: Model, max_tokens: int | None, row: Row) -> bool:
    """Gives the row a model's label, if its reply is clear. False if a later run may get one."""
    code, names = fenced(row["human_written_code"][:_LONGEST_SHOWN]), ", ".join(DOMAINS)
    prompt = prompts.fill("compose-domain", code=code, class_name=row["class_name"], domains=names)
    about = row["class_id"], "compose", "domain"
    try:
        reply = asker.ask(Question(model, prompt, Sampling(0.0, max_tokens), *about)).text
    except (TransientRequestError, NotAskedError, WaitingError):
        return False
    except RequestError:
        return True
    words = re.findall("[a-z]+", without_thinking(reply).lower())
    if len(named := {*DOMAINS, "none"}.intersection(words)) == 1:
        domain = None if "none" in named else named.pop()
        row |= {"domain": domain, "domain_labelled_by": f"model-labelled: {model.name}"}
    return True
