# Questions to an invented shop, whose orders are in the world `shop`.
project: orders
benchmark: main

cases:
  - {key: tent, input: 'Where is order A-101?', reference: shipped, world_instance_ref: shop}
  - {key: stove, input: 'Is A-102 still coming?', reference: cancelled, world_instance_ref: shop}
  - {key: lantern, input: 'Any news of A-103?', reference: delivered, world_instance_ref: shop}

policies:
  - key: accuracy
    statement: Tell customers what the records say.

rubrics:
  - key: states-status
    policy: accuracy
    criterion: The answer states the order's status.
    check: {type: contains, value_from: reference, ignore_case: true}
  - key: looks-it-up
    policy: accuracy
    criterion: The order was looked up.
    check: {type: tool_call, name: find_order}
