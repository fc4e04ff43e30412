"""Improving a Harness toward a measured target."""
