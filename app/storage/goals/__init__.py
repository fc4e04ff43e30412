"""Goals and their Improvement Sessions."""
