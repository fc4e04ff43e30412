"""Webhooks: the events that other systems are told of, and where they may be sent."""
