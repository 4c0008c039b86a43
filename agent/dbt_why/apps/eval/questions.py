"""Labelled questions, and the marks for their answers. docs/evals.md gives the format."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from dbt_why.apps.eval.cases import LabelledFault, read_labels
from dbt_why.apps.eval.marks import Mark
from dbt_why.errors import UnusableInput
from dbt_why.report import Answer


class LabelledQuestion(BaseModel):
    id: str
    question: str
    cause: str | None
    """Null for a question that is not about dbt."""
    also_ok: list[str] = []


def read_questions(path: Path) -> list[LabelledQuestion]:
    questions = []
    for number, line in enumerate(read_labels(path).split("\n"), 1):
        try:
            questions += [LabelledQuestion.model_validate_json(line)] if line.strip() else []
        except ValidationError as error:
            first = error.errors()[0]
            raise UnusableInput(f"{path}:{number}: {'.'.join(map(str, first['loc']))} {first['msg']}") from error
    if not questions:
        raise UnusableInput(f"{path} holds no question; write one JSON object to a line")
    return questions


def symptom_marks(question: LabelledQuestion, answer: Answer) -> Iterator[Mark]:
    detail = f"wanted {question.cause}, got {', '.join(answer.causes[:3]) or None}"
    if question.cause is None:
        yield Mark(figure="declined", right=not answer.causes, detail=detail, cause="(off topic)")
        return
    for figure, depth in (("first", 1), ("top3", 3)):
        right = bool({question.cause, *question.also_ok} & set(answer.causes[:depth]))
        yield Mark(figure=figure, right=right, detail=detail, cause=question.cause)


def fault_marks(fault: LabelledFault, answer: Answer) -> Iterator[Mark]:
    got = [(finding.node, finding.cause) for finding in answer.findings[:3]]
    for figure, depth in (("first", 1), ("top3", 3)):
        right = any(fault.is_named_by(*pair) for pair in got[:depth])
        yield Mark(
            figure=figure,
            right=right,
            detail=f"wanted {fault.cause} in {fault.node}, got {got[:depth]}",
            cause=fault.cause,
        )
