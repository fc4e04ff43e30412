"""The tools. Each module here has `TOOLS`: read-only functions whose first parameter is a Client.

A tool's docstring and other parameters are what the model sees. It returns any JSON value, and
raises `ClientError` to refuse.
"""
