"""Agent tasks, the Agent Brief and the Project Memo."""
