# A Harness with code, which looks orders up in each Case's world.
project: orders
key: agent

model:
  provider: local  # One of the operator's TRIALBOOK_PROVIDERS.
  model: small

code:
  folder: code
  entry_point: main:run

prompts:
  system: {file: system.md}

configuration:
  parameters:
    steps: 4

tools:
  - key: find_order
    description: Look up an order's item and status.
    parameters:
      number: The order's number, such as A-100.
    sql: SELECT item, status FROM orders WHERE number = :number

worlds:
  - key: shop
    sql: {file: shop.sql}
