"""The one way to call a model: within the provider's concurrency and the Project's budget."""
