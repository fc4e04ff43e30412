"""Managing webhooks, recording events for them, and delivering those."""
