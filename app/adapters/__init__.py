"""The outside: the queue, model providers, child processes and embedded servers."""
