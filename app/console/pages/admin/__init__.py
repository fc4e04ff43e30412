"""The pages of the instance's admins."""

ADMIN = "/console/admin"
