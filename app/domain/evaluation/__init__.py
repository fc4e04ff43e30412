"""From a completed Trial to its judgments."""
