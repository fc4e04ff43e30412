"""The operator's settings, read from `TRIALBOOK_*` environment variables."""

from typing import Literal

from pydantic import Field, IPvAnyNetwork, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from app.domain.access.identities import OidcSettings
from app.domain.access.origins import Origin
from app.domain.limits import Limits
from app.domain.model import Slug
from app.domain.models.providers import ProviderSettings


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="TRIALBOOK_",
        env_nested_delimiter="__",
        env_ignore_empty=True,
        hide_input_in_errors=True,
    )

    database_url: SecretStr | None = None
    redis_url: SecretStr | None = None
    admin_token: SecretStr | None = None
    providers: dict[Slug, ProviderSettings] = Field(default_factory=dict)
    oidc: OidcSettings | None = None
    login_days: float = Field(30, gt=0, le=3650)
    limits: Limits = Field(default_factory=Limits)
    trusted_proxies: list[IPvAnyNetwork] = Field(default_factory=list)
    cors_origins: list[Origin] = Field(default_factory=list)
    webhook_networks: list[IPvAnyNetwork] = Field(default_factory=list)
    database_connections: int = Field(20, ge=2)
    check_processes: PositiveInt = 2
    check_seconds: PositiveFloat = 2
    lease_seconds: PositiveFloat = 10
    poll_seconds: float = Field(0.025, ge=0.001, le=10)
    job_history_days: float = Field(7, ge=0, le=3650)
    save_patience: PositiveFloat = 600
    log_level: Literal["debug", "info", "warning", "error"] = "info"
