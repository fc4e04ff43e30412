# A Harness without code: a prompt and a model.
project: triage
key: classifier

model:
  provider: local  # One of the operator's TRIALBOOK_PROVIDERS.
  model: small

prompts:
  system: {file: system.md}
  user: 'Message: {{input}}'
