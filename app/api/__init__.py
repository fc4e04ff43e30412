"""The HTTP API: routes by noun, over the services."""
