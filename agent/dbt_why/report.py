"""The public JSON. docs/report.schema.json is generated from these models."""

import ast
import inspect
from datetime import datetime
from itertools import pairwise
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Confidence = Literal["certain", "likely", "guess"]
Blame = Literal["to-blame", "not-to-blame", "unclear"]
Purpose = Literal["control", "undo", "follow", "patch"]
Retry = Literal["yes", "no", "maybe"]


OR_ELSE = ". Else: "
"""In a fix, what stands between the usual remedy and the other causes of the same message."""
ROWS = "rows"
"""The kind of evidence that holds values from a probe. It stays in the terminal unless the user shares it."""


def _describe_fields(schema: dict[str, Any], model: type) -> None:
    """Pydantic's `use_attribute_docstrings` would read this file once for each class, at every start."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                schema["properties"][name]["description"] = text


class Public(BaseModel):
    model_config = ConfigDict(
        defer_build=True, json_schema_extra=_describe_fields, json_schema_serialization_defaults_required=True
    )


class Evidence(Public):
    """One fact, and where to open it."""

    id: str = ""
    kind: str
    """Such as error, query, compiled, source, culprit or change. docs/output.md lists them."""
    text: str
    file: str | None = None
    line: int | None = None
    quoted: bool = True
    """True where the text stands in the file; false where it was worked out from the file."""
    query_id: str | None = None
    """The warehouse's id for the query."""


class Failure(Public):
    """One node that failed, or the whole invocation."""

    node: str | None = None
    name: str | None = None
    error_class: str | None = None
    message: str
    file: str | None = None
    """Where the failing text stands in the user's source, as it was at the time of the run."""
    line: int | None = None
    column: int | None = None
    """Counted from 1. The span ends before `end_column`."""
    end_column: int | None = None
    source_line: str | None = None
    file_changed_since: bool = False
    failing_rows: int | None = None
    """How many rows a failed test returned."""


class Citation(Public):
    id: str
    quote: str


class Change(Public):
    file: str | None = None
    line: int | None = None
    diff: str
    """Lines that start with - or +. Empty for a seed, whose old rows no manifest holds."""
    commit: str | None = None


class Changes(Public):
    """How the failing node, its ancestors and their macros differ from the last good run."""

    summary: str
    nodes: list[str] = []
    """All that changed, guilty or not."""
    bearing: Change | None = None
    """The hunk that bears on the failure."""
    pull_request: Blame | None = None
    """On a pull request, whether the change under review caused the failure."""


class Suspect(Public):
    """A text that may be where the fault enters."""

    node: str | None = None
    """The model, seed, macro, test or source. Null for a var."""
    file: str | None = None
    line: int | None = None
    """The guilty text, or the line beside a deletion."""
    source_line: str | None = None
    claim: str = ""
    """What it does, in words."""


class Feed(Public):
    """A source whose rows reach the failure."""

    node: str
    columns: list[str] = []
    owner: str | None = None


class Experiment(Public):
    """One question that --probe put to the warehouse, and the answer. Only `sql` and `error` can hold rows' values."""

    kind: Purpose = "follow"
    """A control runs the failing query with nothing undone."""
    asks: str
    """The question, in words."""
    sql: str | None = None
    """To run again. Null where nothing was sent, or where it holds values that are not shared."""
    holds_values: bool = False
    """True where keys of the failing rows are written into the query."""
    count: int | None = None
    error: str | None = None
    """What the warehouse or dbt said, in place of a count."""
    is_void: bool = False
    """True where it timed out or failed for another reason, and so proves nothing."""

    def without_rows(self) -> "Experiment":
        """A warehouse's error can quote a value too."""
        error = "an error" if self.error else None
        return self.model_copy(update={"sql": None if self.holds_values else self.sql, "error": error})


class Root(Suspect):
    """Where the fault enters. Where the standing is unknown, the kind is only the more probable one."""

    kind: Literal["code", "data", "environment"]
    standing: Literal["proved", "likely", "unknown"] = "unknown"
    suspects: list[Suspect] = []
    """The rivals, strongest first. Where the standing is unknown, every change that can reach the failure."""
    sources: list[Feed] = []
    """Given where no edit explains the failure."""
    proof: list[Experiment] = []
    """With --probe, the experiments in the order in which they ran."""
    path: list[str] = []
    """From the root down to the failure, as the bad rows travel."""
    rows: str | None = None
    """What the bad rows look like at the root. It holds their values, so it stays in the terminal unless shared."""
    together_with: list[Suspect] = []
    """Other edits without which this one does no harm, or that the same fix has to undo."""
    ruled_out: list[Suspect] = []
    """The edits that an experiment cleared."""
    owner: str | None = None
    """Who owns the source at fault."""


class Exposure(Public):
    node: str
    name: str
    type: str
    owner: str | None = None
    wrong: bool = False
    """True where it reads wrong data, false where it is only stale."""


class Impact(Public):
    wrong: list[str] = []
    """Published with bad or missing rows."""
    skipped: list[str] = []
    not_selected: list[str] = []
    """Descendants that this invocation left out."""
    ran_on_old_data: list[str] = []
    exposures: list[Exposure] = []
    owners: list[str] = []


class Trend(Public):
    """What the history knows of a failure, in its job."""

    state: Literal["new", "recurring", "flaky", "fixed"]
    since: datetime
    """The first failure of the present streak, or for a flaky one the first that is remembered."""
    failures: int
    runs: int
    """The runs since then in which the node failed or passed."""
    fixed_at: datetime | None = None
    """When the node itself passed, if it has since."""
    last_fix: str | None = None
    """What changed when the same failure was last fixed."""


class Opinion(Public):
    """A model's answer beside the rules'. Only what `checked` lists was checked."""

    cause: str
    fix: str = ""
    knowledge: str = ""
    """What the model knows of vendors and packages, which the evidence does not show."""
    last_resort: str = ""
    """Advice that destroys data. It is never the fix."""
    rules_cause: str
    rules_fix: str
    checked: list[str] = []
    refuted: list[str] = []
    """Why a root or a patch that it proposed was left out."""


class Diagnosis(Public):
    """One root cause."""

    cause: str
    confidence: Confidence
    by: Literal["rules", "llm"] = "rules"
    summary: str
    explanation: str | None = None
    """The LLM's account. Its quotes and its names were checked, and its reasoning was not."""
    citations: list[Citation] = []
    opinion: Opinion | None = None
    culprit: str | None = None
    root: Root | None = None
    """Null only in a report that version 0.1.0 stored."""
    retry: Retry
    retry_reason: str = ""
    fix: str
    did_you_mean: str | None = None
    patch: str | None = None
    """A unified diff against the project folder. It is never applied for the user."""
    patch_tried: str | None = None
    """What passed with the patch on a scratch copy. Null where it was not tried."""
    failures: list[Failure] = Field(min_length=1)
    changes: Changes | None = None
    impact: Impact = Field(default_factory=Impact)
    evidence: list[Evidence] = []
    fingerprint: str = ""
    """The same for the same failure on another day."""
    trend: Trend | None = None

    def without_rows(self) -> "Diagnosis":
        evidence, root = [each for each in self.evidence if each.kind != ROWS], self.root
        if root:
            root = root.model_copy(update={"rows": None, "proof": [each.without_rows() for each in root.proof]})
        return self.model_copy(update={"evidence": evidence, "root": root})

    @property
    def stopped_the_run(self) -> bool:
        """True for a failure of the whole invocation, such as a bad profile or a kill."""
        return self.cause == "cancelled" or not any(failure.node or failure.name for failure in self.failures)


class Job(Public):
    """Where an invocation ran. One run of a job may hold many invocations."""

    service: Literal["local", "dbt-cloud", "databricks", "airflow", "dagster"] = "local"
    name: str
    """The same for every run of the job. Empty where it goes by its project and target."""
    branch: str | None = None
    """The branch under test, unless it is the default one. Each has a history of its own."""
    run: str | None = None
    """The same for every invocation and attempt of one run."""
    step: str | None = None
    """The step or task. The same for each of its attempts."""
    attempt: int = 1
    url: str | None = None
    finished_at: datetime | None = None
    way_back: str | None = None
    """What to press or run there, after the fix."""

    @property
    def is_hosted(self) -> bool:
        """True where a service keeps the run, so that its URL is a source."""
        return self.service in ("dbt-cloud", "databricks")


class RunInfo(Public):
    """The invocation that was read."""

    key: str = ""
    """The same however the invocation was read: its id, or failing that a hash."""
    project: str | None = None
    invocation_id: str | None = None
    command: str | None = None
    dbt_version: str | None = None
    adapter: str | None = None
    target: str | None = None
    finished_at: datetime | None = None
    clock: str | None = None
    """The time of day on the last line, for a log that gives no date."""
    files: list[str] = []
    """The files that belong to this invocation and were used."""


class LlmUsage(Public):
    model: str
    calls: int = 0
    cached: int = 0
    """Replies that came from the cache and cost nothing."""
    accepted: int = 0
    rejected: int = 0
    """Answers that failed verification."""
    tokens: int = 0

    def add(self, other: "LlmUsage | None") -> None:
        for name in ("calls", "cached", "accepted", "rejected", "tokens") if other else ():
            setattr(self, name, getattr(self, name) + getattr(other, name))


class Restart(Public):
    """What the usual ways of running again would get wrong. `rerun` avoids all of it."""

    has_no_results: bool = False
    """`dbt retry` would act on an older run, or on none."""
    left_unbuilt: list[str] = []
    """Models that the fix changes and `dbt retry` would not rebuild."""
    appended_again: list[str] = []
    """Incremental models to which the original command could add the same rows twice."""


class Step(Public):
    """A step for a person, after the fix and before `rerun`. dbt-why never runs it."""

    why: str
    sql: str | None = None
    """One statement. A step has this or `command`."""
    command: str | None = None
    tables: list[str] = []
    destroys: str


class Report(Public):
    """What `dbt-why explain --format json` prints."""

    schema_version: Literal[1] = 1
    status: Literal["failed", "passed"]
    run: RunInfo
    job: Job | None = None
    diagnoses: list[Diagnosis] = []
    skipped: list[str] = []
    """Unique ids, or names where the input holds no ids."""
    warnings: list[str] = []
    """Tests and sources that only warned."""
    standing_failures: list[str] = []
    """The nodes, or whole commands, that failed in earlier runs and have not passed on that target since."""
    last_recorded: bool = False
    """True where a pass is only the last run that dbt recorded: a later command may have failed without a trace."""
    recovery: list[Step] = []
    """In order, where a table holds damage that a rerun leaves. They assume that the guilty edit was undone."""
    rerun: str | None = None
    """The command to run after the fix, quoted for a POSIX shell."""
    rerun_notes: list[str] = []
    restart: Restart = Field(default_factory=Restart)
    notes: list[str] = []
    """What was left out or could not be done, and why."""
    probes: list[str] = []
    """With --show-probes, the queries that would be sent."""
    llm: LlmUsage | None = None

    def without_rows(self) -> "Report":
        return self.model_copy(update={"diagnoses": [each.without_rows() for each in self.diagnoses]})


class Proof(Public):
    sql: str | None = None
    """In the adapter's dialect. Null where the model is not compiled, or no query can show the fault."""
    count: int | None = None
    """Null until a probe has run."""
    counts: str = ""
    """What the count is of."""


class Finding(Public):
    """A fault that leaves the run green."""

    node: str
    """The model, snapshot or source where the fix belongs."""
    cause: str
    confidence: Literal["certain", "likely"]
    harmless: bool = False
    """True of the code, or a gap in the tests, with no sign that a number is wrong."""
    summary: str
    file: str | None = None
    line: int | None = None
    source_line: str | None = None
    fix: str
    proof: Proof
    test: str | None = None
    """The dbt test that would have caught it. Its first line says where it goes."""
    alike: list[str] = []
    """The other nodes that have this finding by the same line or habit. `--all` reports each by itself."""


class Silenced(Public):
    node: str
    cause: str
    reason: str


class Audit(Public):
    """What `dbt-why audit --format json` prints."""

    schema_version: Literal[1] = 1
    findings: list[Finding] = []
    nodes: int
    target: str | None = None
    suspicions: int = 0
    """What is merely possible, and a probe would settle."""
    cleared: int = 0
    probes_run: int = 0
    probes: list[str] = []
    """With --show-probes, the queries that would be sent first."""
    unparsed: list[str] = []
    """Nodes whose SQL could not be read, so that most checks passed them by."""
    models: int = 0
    """How many of the nodes are models or snapshots."""
    uncompiled: list[str] = []
    """Nodes with no compiled code, so that what their macros and vars print was not checked."""
    packages_left_out: dict[str, int] = {}
    """How many models of each installed package were not checked. --packages checks them."""
    harmless_left_out: int = 0
    """Findings that only --all shows."""
    silenced: list[Silenced] = []
    notes: list[str] = []


class Answer(Public):
    """What `dbt-why ask --format json` prints."""

    schema_version: Literal[1] = 1
    answer: str
    causes: list[str] = []
    """Playbook ids, best first."""
    findings: list[Finding] = []
    """Best first."""
    suspects: list[Suspect] = []
    """Without --probe, the clauses that could cause the symptom."""
    by: Literal["rules", "llm"] = "rules"
    citations: list[Citation] = []
    evidence: list[Evidence] = []
    """What the citations point at, and values that a probe read."""
    notes: list[str] = []
    llm: LlmUsage | None = None
