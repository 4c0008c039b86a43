"""Tools as an LLM meets them: a schema, checked arguments, and results that are numbered, short and masked."""

import inspect
import re
from collections.abc import Callable, Iterator
from typing import Any, Protocol

from pydantic import BaseModel, ConfigDict, ValidationError, create_model

from dbt_why.ask.llm.prompt import prompt_text
from dbt_why.base.redact import redact_for_others
from dbt_why.base.settings import Settings
from dbt_why.base.sharing import shareable_text
from dbt_why.base.text import printable, shorten
from dbt_why.errors import UnusableInput
from dbt_why.report import Evidence

_EVIDENCE_CHARS = 4000
_RESULT_CHARS = 9000

Tool = Callable[..., Iterator[Evidence]]


class Subject(Protocol):
    """What the tools look at."""

    settings: Settings


class ToolFailed(Exception):
    """A tool call failed. The message tells the model what to change."""


class Toolbox:
    def __init__(self, tools: list[Tool], subject: Callable[[], Subject]) -> None:
        """Each tool's first parameter is given `subject()`. The others are the model's to fill."""
        self._tools, self._subject = {tool.__name__: tool for tool in tools}, subject
        described = dict(re.findall(r"^## (\w+)\n\n(.+?)(?=\n## |\Z)", prompt_text("tools"), re.MULTILINE | re.DOTALL))
        self.descriptions = {name: " ".join(described[name].split()) for name in self._tools}
        self.parameters = {name: list(inspect.signature(t).parameters.values())[1:] for name, t in self._tools.items()}

    def schemas(self) -> list[dict[str, Any]]:
        from langchain_core.utils.function_calling import convert_to_openai_tool

        return [convert_to_openai_tool(self._arguments(name)) for name in self._tools]

    def call(self, name: str, arguments: str | dict[str, Any], first_id: int = 1) -> list[Evidence]:
        if name not in self._tools:
            raise ToolFailed(f"there is no tool {shorten(name, 40)!r}; there are {', '.join(self._tools)}")
        model = self._arguments(name)
        try:
            given = model.model_validate_json(arguments or "{}") if isinstance(arguments, str) else model(**arguments)
            subject = self._subject()
            found = list(self._tools[name](subject, **given.model_dump()))
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:3])
            raise ToolFailed(f"bad arguments: {'; '.join(problems)}") from error
        except UnusableInput as error:
            raise ToolFailed(redact_for_others(str(error))) from error
        results, room = [], _RESULT_CHARS
        for number, item in enumerate(found, first_id):
            text = shareable_text(item.text, subject.settings.share_rows)
            text = shorten(printable(redact_for_others(text)), max(min(_EVIDENCE_CHARS, room), 200))
            results.append(item.model_copy(update={"id": f"E{number}", "text": text}))
            room -= len(text)
        return results

    def _arguments(self, name: str) -> type[BaseModel]:
        fields: dict[str, Any] = {
            p.name: (p.annotation, ... if p.default is p.empty else p.default) for p in self.parameters[name]
        }
        return create_model(name, __doc__=self.descriptions[name], __config__=ConfigDict(extra="forbid"), **fields)
