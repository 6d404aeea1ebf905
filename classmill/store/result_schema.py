"""The tables of runs, and of the replies that models gave."""

from classmill.store import benchmark_schema, schema
from classmill.store.benchmark_schema import CLASS_NAME, DATES, NEW_AFTER, TASK, TIER
from classmill.store.schema import BIGINT, BOOL, FLOAT, INT, TEXT, TEXTS, TIME, Column, Table

PROTOCOLS = ("strict", "classeval", "classeval-pro")
SIMILARITY = "similarity"  # in their place, for a benchmark without tests
FAILURE_KINDS = (
    *("syntax", "structure", "dependency", "timeout", "logic"),
    *("tampering", "patch", "regression"),
)
_STATUSES = ("scored", "no_answer", "reference_fails", "setup_fault")
_VERDICTS = ("success", "partial_success", "fail", "error")
_ENDINGS = ("done", "missing", "load_error", "exit", "timeout", "memory", "disk", "output", "crash")
_OUTCOMES = ("passed", "failed", "error", "skipped", "expected_failure", "not_run")
SIMILARITIES = (
    Column("bleu", FLOAT, "OpenClassGen's BLEU-3", True),
    Column("rouge_l", FLOAT, "Its ROUGE-L", True),
    Column("tsed", FLOAT, "Its tree similarity", True),
    Column("tsed_corrected", FLOAT, "Tree similarity that sees names, values and operators", True),
    Column("codebert_f3", FLOAT, "CodeBERTScore's F3", True),
)
_PASS_RATE = Column("test_pass_rate", FLOAT, "Share of the expected tests that it passes", True)
PERIODS = ("before", "after", "unknown", "edited")
_PAPER_COUNTS = (
    Column("paper_tests", INT, "With `bench mine --paper`: all tests", True),
    Column("paper_marked", INT, "Those marked as expected failures", True),
    Column("paper_passed", INT, "Unmarked ones that pass", True),
    Column("paper_xfailed", INT, "Marked ones that fail, as expected", True),
)
_EXTRA_BODY = Column("extra_body", TEXT, "The requests' further fields, as JSON", True)
_PROMPT_CUT = Column("prompt_cut", BOOL, "Whether the endpoint seems to have cut a prompt", True)
_RUN = Column("run_id", TEXT, "Its run")
_SAMPLE = Column("sample", INT, "Which answer to that problem, from 0")
_TEST_CLASS = Column("test_class", TEXT, "As the benchmark spells it")

RUNS = Table(
    "runs",
    "a finished evaluation",
    Column("run_id", TEXT, "Hash of the benchmark, answers, labels, environment and settings"),
    Column("benchmark", TEXT, "Its name in the store, or its file's name"),
    Column("benchmark_hash", TEXT, "Changes with any edit to a problem"),
    Column("model", TEXT, "From `--model`, else the name of the answers' file", True),
    Column("strategy", TEXT, "From `--strategy`", True),
    Column("label", TEXT, "Those two, and what else `generate` was asked for"),
    Column("group_id", TEXT, "Equal for runs whose scores can be compared"),
    Column("cutoff", TIME, "From `--cutoff`: when the model's training data ends", True),
    Column("docs", TEXT, "From `generate`: the docstrings that the model saw", True),
    Column("examples", INT, "From `generate`: the examples in each prompt", True),
    Column("temperature", FLOAT, "From `generate`; null if the endpoint refused it", True),
    Column("max_tokens", INT, "From `generate`: the limit for one reply", True),
    Column("prompts_hash", TEXT, "From `generate`: of the edited prompts; null for ours", True),
    Column("written_after", TIME, "From `--written-after`: only such problems count", True),
    Column("protocol", TEXT, "How answers were judged", values=(*PROTOCOLS, SIMILARITY)),
    Column("sandbox", TEXT, "Where they ran", True, ("bubblewrap", "docker", "none")),
    Column("python_version", TEXT, "Of the Python that ran them", True),
    Column("packages", TEXTS, "Its packages, with their versions", True),
    Column("environment_hash", TEXT, "Of those two, and the processor's architecture", True),
    Column("seed", INT, "For `random`, string hashes and the like", True),
    Column("timeout", FLOAT, "Seconds for each test class", True),
    Column("memory_mib", INT, "For each answer", True),
    Column("codebert_model", TEXT, "The model behind `codebert_f3`", True),
    Column("classmill_version", TEXT, "That scored it"),
    Column("created_at", TIME, "When it finished"),
    Column("problems", INT, "In the benchmark"),
    Column("problems_scored", INT, "The denominator of every score"),
    Column("samples", INT, "Answers that were scored"),
    Column("pass_at_1", FLOAT, "At class level; null without tests", True),
    Column("context", TEXT, "From `generate`: how much of a project the prompts showed", True),
    Column("include_edited", BOOL, "From `--include-edited`", True),
    _EXTRA_BODY,
    Column("reasoned", BOOL, "From `generate`: if so, it may have ignored `temperature`", True),
    Column(
        "evaluator_version",
        INT,
        "Its judge's. A run of an older one is never reused, or ranked beside newer ones",
        True,
    ),
    Column("prompt_tokens", BIGINT, "That its answers cost, where each says so", True),
    Column("completion_tokens", BIGINT, "The same", True),
    has_grown=True,
)

RUN_PROBLEMS = Table(
    "run_problems",
    "a problem of a run's benchmark",
    _RUN,
    TASK,
    CLASS_NAME,
    Column("status", TEXT, "Whether it counts", values=_STATUSES),
    Column("fault", TEXT, "Why its reference failed, or could not run", True),
    Column("solution_code", TEXT, "The reference"),
    *DATES,
    Column("period", TEXT, "Its code's age, by the run's `cutoff`", True, PERIODS),
    TIER,
    Column("call_depth", INT, "Calls in the longest chain between its methods", True),
    Column("dep_f_total", INT, "Fields that its methods depend on, added up", True),
    Column("dep_m_total", INT, "Sibling methods that they depend on", True),
    Column("reference_dep_f_found", INT, "Those fields that are found in the reference", True),
    Column("reference_dep_m_found", INT, "Those methods that are found in it", True),
    *(
        Column(f"skeleton_{one.name}", FLOAT, f"The empty skeleton's `{one.name}`", True)
        for one in (_PASS_RATE, *SIMILARITIES)
    ),
    *(
        one._replace(name=f"skeleton_{one.name}", meaning="The same for the empty skeleton")
        for one in _PAPER_COUNTS
    ),
    *(one._replace(nullable=True, meaning="Of the reference") for one in schema.METRICS),
    NEW_AFTER,
    Column("is_specified", BOOL, "Whether it has no hidden requirement, if that is known", True),
    Column("repository_name", TEXT, "Where a mined problem is from", True),
    has_grown=True,
)

SAMPLE_RESULTS = Table(
    "sample_results",
    "an answer",
    _RUN,
    TASK,
    _SAMPLE,
    Column("passed", BOOL, "Whether every test class is a success; null without tests", True),
    Column("partly_passed", BOOL, "Whether every one is at least a partial success", True),
    Column("truncated", BOOL, "Whether a reply was cut off at a token limit, if known", True),
    Column("failure_kind", TEXT, "The first that applies", True, FAILURE_KINDS),
    Column("message", TEXT, "The evidence for that", True),
    Column("code", TEXT, "What was taken from the reply; of a patch, its class"),
    _PASS_RATE,
    Column("dep_f_found", INT, "The part of `dep_f_total` that it uses"),
    Column("dep_m_found", INT, "The part of `dep_m_total` that it uses"),
    *SIMILARITIES,
    *_PAPER_COUNTS,
    Column("refused", BOOL, "Whether the model or a filter refused to answer, if known", True),
    _PROMPT_CUT,
    Column(
        "files",
        TEXT,
        "The answer as it was run: JSON with each path's text, or null if deleted",
        True,
    ),
    Column("not_taken", TEXTS, "Each change that was left out, as `path: reason`", True),
    has_grown=True,
)

VERDICTS = Table(
    "verdicts",
    "an answer and a test class",
    _RUN,
    TASK,
    _SAMPLE,
    _TEST_CLASS,
    Column("verdict", TEXT, "As in ClassEval", values=_VERDICTS),
    Column("ending", TEXT, "How it ended", values=_ENDINGS),
)

TEST_RESULTS = Table(
    "test_results",
    "an answer and a test",
    _RUN,
    TASK,
    _SAMPLE,
    _TEST_CLASS,
    Column("test", TEXT, "The method, or a fixture that failed, such as `setUpClass`"),
    Column("outcome", TEXT, "As in `unittest`", values=_OUTCOMES),
    Column("exception", TEXT, "The name of its class", True),
    Column("message", TEXT, "Up to 1,000 characters", True),
    Column("seconds", FLOAT, "Wall time", True),
    Column("traceback", TEXT, "Its frames in the tests, the answer and the project", True),
    has_grown=True,
)

RUN_SCORES = Table(
    "run_scores",
    "a score of a run, as `eval` prints it",
    _RUN,
    Column("measure", TEXT, "A level such as `class_success`, `dep_f`, `dep_m`, or a similarity"),
    Column("k", INT, "Of pass@k, for a level", True),
    Column("period", TEXT, "Null for all problems", True, PERIODS),
    Column("problems", INT, "That it is over"),
    Column("value", FLOAT, "From 0 to 1", True),
    Column("low", FLOAT, "Of its 95% interval", True),
    Column("high", FLOAT, "The same", True),
    Column("skeleton", FLOAT, "The empty skeleton's, for a similarity", True),
    Column(
        "month", TIME, "For `monthly_class_success`: the month of those problems' `new_after`", True
    ),
    has_grown=True,
)

REPLIES = Table(
    "replies",
    "a model's reply to one request",
    Column("reply_id", TEXT, "Hash of all that changes the answer"),
    Column("model", TEXT, "As it was asked for"),
    Column("base_url", TEXT, "Without credentials; null for a Python callable", True),
    Column("benchmark", TEXT, "The first that it was asked for"),
    Column("task_id", TEXT, "The problem; or the class or pair that was to become one"),
    Column("strategy", TEXT, "Or `mine` or `compose`"),
    Column("step", TEXT, "Such as `class`, `plan` or `method add`"),
    _SAMPLE,
    Column("temperature", FLOAT, "As it was asked for"),
    Column("max_tokens", INT, "The same", True),
    Column("refused_parameters", TEXTS, "Those of the two that the endpoint did not take"),
    Column("prompt", TEXT, "The one message that was sent"),
    Column("reply", TEXT, "As it came, with any thinking block"),
    Column("prompt_tokens", INT, "By the endpoint's count", True),
    Column("completion_tokens", INT, "The same, with hidden reasoning", True),
    Column("finish_reason", TEXT, "As the endpoint gave it", True),
    Column("truncated", BOOL, "Whether that reason is a token limit"),
    Column("created_at", TIME, "When it came"),
    _EXTRA_BODY,
    Column("reasoned", BOOL, "Whether the model thought before it answered", True),
    _PROMPT_CUT,
    has_grown=True,
)

RUN_TABLES = schema.by_name(RUNS, RUN_PROBLEMS, SAMPLE_RESULTS, VERDICTS, TEST_RESULTS)
RESULT_TABLES = schema.by_name(*benchmark_schema.TABLES, *RUN_TABLES.values(), RUN_SCORES, REPLIES)
