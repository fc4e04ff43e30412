"""What agents are told about a Project."""
