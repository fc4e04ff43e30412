"""What a Project tells an agent, and what it keeps from one."""
