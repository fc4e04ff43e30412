"""Contributions, what experts said in them, and labels."""
