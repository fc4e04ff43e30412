"""Which kinds of change an agent may make when it improves a candidate."""

from typing import Literal

Direction = Literal[
    "supported_practices",
    "prompt_only",
    "model_only",
    "same_model_family",
    "model_configuration_only",
]

DIRECTIONS: dict[Direction, str] = {
    "supported_practices": (
        "Use any practice that the application supports: prompts, tools, retrieval, control "
        "flow, the model and its configuration."
    ),
    "prompt_only": "Change only the prompts. Keep the model, its configuration and all other code.",
    "model_only": (
        "Change only which model is called. Keep the prompts, the model's configuration and all "
        "other code."
    ),
    "same_model_family": (
        "Change only which model is called, to another of the same family. Keep the prompts, the "
        "model's configuration and all other code."
    ),
    "model_configuration_only": (
        "Change only the model's configuration, such as temperature, reasoning effort or token "
        "limits. Keep the model, the prompts and all other code."
    ),
}
