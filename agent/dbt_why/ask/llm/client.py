"""Chat Completions against any OpenAI-compatible endpoint."""

import os
from dataclasses import asdict, dataclass
from typing import Any

from dbt_why.ask.llm.cache import ReplyCache
from dbt_why.base.redact import redact
from dbt_why.base.settings import Settings
from dbt_why.base.text import shorten
from dbt_why.report import LlmUsage

_ANSWER_TOKENS = 600
_REASONING_TOKENS = 8000
_CHARS_PER_TOKEN = 3
# How endpoints with no tool calls turn down a request that has them.
_REFUSES_TOOLS = (400, 404, 422, 500, 501)


class NoAnswer(Exception):
    """The model gave nothing to verify. The message says why."""


class NoTools(Exception):
    """The endpoint turned down a request that had tools."""


@dataclass(frozen=True)
class ModelReply:
    text: str
    calls: list[dict[str, Any]]
    """The tool calls as they came, because Gemini needs its own extra fields sent back."""


class Client:
    def __init__(self, settings: Settings, usage: LlmUsage) -> None:
        import openai

        key, base_url = os.environ.get("OPENAI_API_KEY"), os.environ.get("OPENAI_BASE_URL")
        if not key and not base_url:
            raise NoAnswer("neither OPENAI_API_KEY nor OPENAI_BASE_URL is set")
        self.usage, self._timeout = usage, settings.llm_timeout
        self.cache = ReplyCache(settings.cache_dir / "replies" if settings.llm_cache else None)
        # Local servers need no key, but the SDK does. Retrying would multiply the time that the user waits.
        self._client = openai.OpenAI(api_key=key or "unused", base_url=base_url or None, max_retries=0)
        # Other endpoints reject `store` or ignore `max_completion_tokens`, which also counts a model's reasoning.
        self._options: dict[str, Any] = {"max_tokens": _ANSWER_TOKENS}
        if self._client.base_url.host == "api.openai.com":
            self._options = {"store": False, "max_completion_tokens": _REASONING_TOKENS}

    def complete(self, messages: list[Any], tools: list[Any], seconds_left: float) -> ModelReply:
        request = {"model": self.usage.model, "messages": messages, **({"tools": tools} if tools else {})}
        key = [str(self._client.base_url), request]
        if (cached := self.cache.get(key)) and cached.keys() == {"text", "calls"}:
            self.usage.cached += 1
            return ModelReply(**cached)
        response = self._send(request, min(self._timeout, seconds_left))
        try:
            reply = _reply(response)
            counted = int(getattr(response.usage, "total_tokens", None) or 0)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise NoAnswer("the endpoint's reply is not a chat completion") from error
        self.usage.calls += 1
        # The limit on tokens must hold for an endpoint that reports none.
        self.usage.tokens += counted or len(f"{request}{reply}") // _CHARS_PER_TOKEN
        self.cache.hold(key, asdict(reply))
        return reply

    def _send(self, request: dict[str, Any], timeout: float) -> Any:
        import openai

        try:
            return self._client.chat.completions.create(**request, **self._options, timeout=timeout)
        except openai.APITimeoutError as error:
            raise NoAnswer(f"it did not answer within {timeout:.0f} s") from error
        except openai.APIStatusError as error:
            if "max_completion_tokens" in str(error) and "max_tokens" in self._options:
                self._options = {"max_completion_tokens": _REASONING_TOKENS}
                return self._send(request, timeout)
            if "tools" in request and error.status_code in _REFUSES_TOOLS:
                raise NoTools from error
            raise NoAnswer(f"HTTP {error.status_code}: {shorten(redact(str(error.body)), 160)}") from error
        except (openai.OpenAIError, ValueError) as error:
            raise NoAnswer(f"no usable reply from {self._client.base_url.host}: {shorten(str(error), 160)}") from error


def _reply(response: Any) -> ModelReply:
    choice = response.choices[0]
    message = choice.message
    if message.refusal or choice.finish_reason == "content_filter":
        raise NoAnswer(f"it refused: {shorten(str(message.refusal or 'content filter'), 160)}")
    content = message.content or ""
    if isinstance(content, list):  # Databricks sends parts
        content = "".join(part.get("text", "") for part in content if isinstance(part, dict))
    calls = [call.model_dump(exclude_none=True, warnings=False) for call in message.tool_calls or []]
    return ModelReply(str(content), calls)
