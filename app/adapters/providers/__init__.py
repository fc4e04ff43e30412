"""Model providers over HTTP. One call is one attempt: retries and limits are the caller's."""
