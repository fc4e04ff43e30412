"""A Project's settings."""

SETTINGS = "/console/projects/{project}/settings"
