"""The tables of benchmarks, and of the runs that score answers to them."""

from classmill.store.schema import BOOL, FLOAT, INT, TEXT, TEXTS, TIME, Column, Table

PROTOCOLS = ("strict", "classeval", "classeval-pro")
FAILURE_KINDS = ("syntax", "structure", "dependency", "timeout", "logic")
SIMILARITIES = (
    Column("bleu", FLOAT, "OpenClassGen's BLEU-3", True),
    Column("rouge_l", FLOAT, "Its ROUGE-L", True),
    Column("tsed", FLOAT, "Its tree similarity", True),
    Column("tsed_corrected", FLOAT, "Tree similarity that sees names, values and operators", True),
    Column("codebert_f3", FLOAT, "CodeBERTScore's F3", True),
)
_PASS_RATE = Column("test_pass_rate", FLOAT, "Share of the expected tests that it passes", True)
_RUN = Column("run_id", TEXT, "Its run")
_TASK = Column("task_id", TEXT, "The problem's id in its benchmark")
_SAMPLE = Column("sample", INT, "Which answer to that problem, from 0")
_CLASS_NAME = Column("class_name", TEXT, "The class to write")
_TEST_CLASS = Column("test_class", TEXT, "As the benchmark spells it")

PROBLEMS = Table(
    "problems",
    "an item of a benchmark",
    (
        Column("benchmark", TEXT, "Its name in the store"),
        _TASK,
        _CLASS_NAME,
        Column("skeleton", TEXT, "What a model is shown: Python, or ClassEval-Pro's Markdown"),
        Column("test", TEXT, "The source of its `unittest` classes"),
        Column("solution_code", TEXT, "The reference"),
        Column("test_classes", TEXTS, "Those to run"),
        Column("import_statement", TEXTS, "Lines that are supplied to every answer"),
        Column("other_fields", TEXT, "The rest of its record, such as `methods_info`, as JSON"),
    ),
)

RUNS = Table(
    "runs",
    "a finished evaluation",
    (
        Column("run_id", TEXT, "Hash of the benchmark, answers, labels, environment and settings"),
        Column("benchmark", TEXT, "Its name in the store, or its file's name"),
        Column("benchmark_hash", TEXT, "Changes with any edit to a problem"),
        Column("model", TEXT, "From `--model`, else the name of the answers' file", True),
        Column("strategy", TEXT, "From `--strategy`", True),
        Column("cutoff", TIME, "From `--cutoff`: when the model's training data ends", True),
        Column("protocol", TEXT, "How answers were judged", values=PROTOCOLS),
        Column("sandbox", TEXT, "Where they ran", values=("bubblewrap", "docker", "none")),
        Column("python_version", TEXT, "Of the Python that ran them"),
        Column("packages", TEXTS, "Its packages, with their versions"),
        Column("environment_hash", TEXT, "Of those two, and the processor's architecture"),
        Column("seed", INT, "For `random`, string hashes and the like"),
        Column("timeout", FLOAT, "Seconds for each test class"),
        Column("memory_mib", INT, "For each answer"),
        Column("codebert_model", TEXT, "The model behind `codebert_f3`", True),
        Column("classmill_version", TEXT, "That scored it"),
        Column("created_at", TIME, "When it finished"),
        Column("problems", INT, "In the benchmark"),
        Column("problems_scored", INT, "The denominator of every score"),
        Column("samples", INT, "Answers that were scored"),
        Column("pass_at_1", FLOAT, "At class level"),
    ),
)

RUN_PROBLEMS = Table(
    "run_problems",
    "a problem of a run's benchmark",
    (
        _RUN,
        _TASK,
        _CLASS_NAME,
        Column(
            "status",
            TEXT,
            "Whether it counts",
            values=("scored", "no_answer", "reference_fails", "setup_fault"),
        ),
        Column("fault", TEXT, "Why its reference failed, or could not run", True),
        Column("solution_code", TEXT, "The reference"),
        Column("dep_f_total", INT, "Fields that its methods depend on, added up", True),
        Column("dep_m_total", INT, "Sibling methods that they depend on", True),
        Column("reference_dep_f_found", INT, "Those fields that are found in the reference", True),
        Column("reference_dep_m_found", INT, "Those methods that are found in it", True),
        *(
            Column(f"skeleton_{one.name}", FLOAT, f"The empty skeleton's `{one.name}`", True)
            for one in (_PASS_RATE, *SIMILARITIES)
        ),
    ),
)

SAMPLE_RESULTS = Table(
    "sample_results",
    "an answer",
    (
        _RUN,
        _TASK,
        _SAMPLE,
        Column("passed", BOOL, "Whether every test class is a success"),
        Column("partly_passed", BOOL, "Whether every one is at least a partial success"),
        Column("failure_kind", TEXT, "The first that applies", True, FAILURE_KINDS),
        Column("message", TEXT, "The evidence for that", True),
        Column("code", TEXT, "What was taken from the reply, and run"),
        _PASS_RATE,
        Column("dep_f_found", INT, "The part of `dep_f_total` that it uses"),
        Column("dep_m_found", INT, "The part of `dep_m_total` that it uses"),
        *SIMILARITIES,
    ),
)

VERDICTS = Table(
    "verdicts",
    "an answer and a test class",
    (
        _RUN,
        _TASK,
        _SAMPLE,
        _TEST_CLASS,
        Column(
            "verdict",
            TEXT,
            "As in ClassEval",
            values=("success", "partial_success", "fail", "error"),
        ),
        Column(
            "ending",
            TEXT,
            "How it ended",
            values=(
                "done",
                "missing",
                "load_error",
                "exit",
                "timeout",
                "memory",
                "disk",
                "output",
                "crash",
            ),
        ),
    ),
)

TEST_RESULTS = Table(
    "test_results",
    "an answer and a test",
    (
        _RUN,
        _TASK,
        _SAMPLE,
        _TEST_CLASS,
        Column("test", TEXT, "The method, or a fixture that failed, such as `setUpClass`"),
        Column(
            "outcome",
            TEXT,
            "As in `unittest`",
            values=("passed", "failed", "error", "skipped", "expected_failure", "not_run"),
        ),
        Column("exception", TEXT, "The name of its class", True),
        Column("message", TEXT, "Up to 1,000 characters", True),
        Column("seconds", FLOAT, "Wall time", True),
    ),
)

RUN_TABLES = {t.name: t for t in (RUNS, RUN_PROBLEMS, SAMPLE_RESULTS, VERDICTS, TEST_RESULTS)}
RESULT_TABLES = {PROBLEMS.name: PROBLEMS, **RUN_TABLES}
