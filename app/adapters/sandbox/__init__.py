"""The bubblewrap sandbox, which is the only place where uploaded code runs."""
