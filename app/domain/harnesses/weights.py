"""Weights: versioned references to model files that are kept elsewhere."""

from pydantic import ConfigDict, Field

from app.domain.assets import Content, Kind, Revision
from app.domain.model import Slug, Text


class Weights(Content):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"key": "tuned", "uri": "s3://models/tuned.safetensors", "sha256": "9f86d081" * 8}
            ]
        }
    )

    key: Slug
    uri: str = Field(max_length=2000, pattern=r"^[A-Za-z][A-Za-z0-9+.-]*:[^\s\x00-\x1f]+$")
    """Where the weights file is kept. Trialbook never fetches it."""
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    """The file's SHA-256 digest, in lower-case hexadecimal."""
    description: Text | None = None


class WeightsVersion(Weights, Revision):
    pass


WEIGHTS = Kind("Weights", "weights", "weights", Weights, WeightsVersion)
