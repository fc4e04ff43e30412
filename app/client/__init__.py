"""The HTTP client that the commands share."""
