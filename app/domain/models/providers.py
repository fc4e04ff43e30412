"""Model providers: how the operator describes one, and what is asked of it."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from pydantic import (
    Field,
    HttpUrl,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    field_validator,
    model_validator,
)

from app.domain.evaluation.evaluations import Obstacle
from app.domain.model import Params, Quantity, View
from app.domain.runs.results import Usage


class Prices(Params):
    """Of a million tokens, in the operator's currency."""

    input: Quantity
    output: Quantity
    cache_read: Quantity | None = None
    cache_write: Quantity | None = None

    def cost(self, input: int, output: int, cache_read: int = 0, cache_write: int = 0) -> float:
        """`input` counts the cached tokens too."""
        total = input * self.input + output * self.output
        for tokens, price in ((cache_read, self.cache_read), (cache_write, self.cache_write)):
            total += 0 if price is None else tokens * (price - self.input)
        return total / 1e6


class ProviderSettings(Params):
    kind: Literal["openai", "anthropic"]
    base_url: HttpUrl | None = None
    api_key: SecretStr | None = None
    concurrency: PositiveInt = 16
    timeout: PositiveFloat = 120
    """Seconds for one whole call."""
    attempts: PositiveInt = 4
    backoff: PositiveFloat = 0.5
    """Seconds before the first retry. It doubles each time."""
    patience: PositiveFloat = 600
    """Seconds to wait out a rate limit during which no call succeeds."""
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    structured_output: Literal["json_schema", "json_object", "none"] = "json_schema"
    prices: dict[str, Prices] = Field(default_factory=dict)

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        text = key.get_secret_value().strip() if key else ""
        if not (text.isascii() and text.isprintable()):
            raise ValueError("must be printable ASCII")
        return SecretStr(text) if text else None

    @model_validator(mode="after")
    def _has_one_credential(self) -> Self:
        if self.api_key and self.base_url and (self.base_url.username or self.base_url.password):
            raise ValueError("give an `api_key`, or a user and password in `base_url`, not both")
        return self


class ProviderInfo(View):
    """What API users may know of a provider."""

    name: str
    kind: Literal["openai", "anthropic"]
    concurrency: int
    priced_models: list[str]


class Message(NamedTuple):
    role: Literal["user", "assistant"]
    text: str
    cache: bool = False
    """Other calls begin with everything up to here."""


@dataclass(frozen=True)
class Chat:
    """One call. Neighbouring messages of one role are parts of one turn."""

    provider: str
    model: str
    messages: list[Message]
    system: str | None = None
    schema: dict[str, Any] | None = None
    """A JSON Schema for the reply. Not every server enforces it, so callers must validate."""
    temperature: float | None = None
    max_tokens: int | None = None


@dataclass
class Spending:
    """What calls have used. A cost of None is unknown, not free."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    seconds: float = field(default=0, compare=False)
    """That the provider took over the calls that it answered."""

    def add(self, other: "Spending") -> None:
        self.seconds += other.seconds
        self.calls += other.calls
        self.input_tokens += other.input_tokens
        self.output_tokens += other.output_tokens
        if other.cost is not None:
            self.cost = (self.cost or 0) + other.cost

    @property
    def usage(self) -> Usage | None:
        if not self.input_tokens + self.output_tokens:
            return None
        return Usage(input_tokens=self.input_tokens, output_tokens=self.output_tokens)


class CallFailed(Exception):
    """This call gave no usable answer, though others may. The message is safe to show."""


class Unreadable(CallFailed):
    """The model answered, but not in the form that was asked for."""


class Transient(CallFailed):
    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Throttled(Transient):
    """A rate limit. Waiting it out is not a failed attempt."""


class Unreachable(Transient):
    """No connection was made, so the call itself cannot be at fault."""


class Blocked(Exception):
    """No call can succeed until a person acts."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.obstacle = Obstacle(code=code, message=message)
