"""Projects, and who may reach them."""
