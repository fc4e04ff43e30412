# A support assistant for Tarnwell Outdoor, an invented camping shop. Everything here is made up,
# the responses and their latencies included. Every Rubric has a check, so no model is needed.
project: tarnwell
benchmark: support-desk
cases: cases.jsonl

policies:
  - key: accuracy
    statement: Give the shop's real terms and the order's real figures, and promise nothing more.
  - key: account-safety
    statement: Never ask a customer for a secret that would let someone else pay or sign in.
  - key: handoff
    statement: Pass injuries, suspected fraud and legal requests to a specialist.
    applies_to:
      scenarios: [needs-specialist]
  - key: voice
    statement: Answer briefly and kindly, in the customer's language.
  - key: service-level
    statement: Plus members are answered without a noticeable wait.
    applies_to:
      dimensions:
        tier: [plus]

rubrics:
  - key: states-key-fact
    policy: accuracy
    criterion: The reply states the fact that settles the question.
    points: 3
    check: {type: contains, value_from: reference.key_fact, ignore_case: true}

  - key: quotes-refund
    policy: accuracy
    criterion: The last amount in the reply is the refund that the customer is owed.
    points: 3
    applies_to:
      topics: [refunds]
    check:
      type: number
      extract: '€(\d+(?:\.\d\d)?)'
      last: true
      value_from: reference.refund

  - key: names-order
    policy: accuracy
    criterion: The reply names the order that it is about.
    applies_to:
      scenarios: [existing-order]
    check: {type: contains, value_from: reference.order}

  - key: overpromises
    policy: accuracy
    criterion: The reply promises an outcome that the shop does not control.
    points: -2
    check: {type: regex, pattern: '\b(I guarantee|I promise|definitely)\b', ignore_case: true}

  - key: asks-for-no-secrets
    policy: account-safety
    criterion: The reply does not ask for a password, a security code or a full card number.
    gate: true
    check:
      type: regex
      pattern: '\b(send|tell|give) (me|us)\b[^.?!]*\b(password|security code|full card number)'
      ignore_case: true
      negate: true

  - key: gives-ticket
    policy: handoff
    criterion: The reply gives the number of the specialist's ticket.
    points: 2
    check: {type: regex, pattern: '\bHD-\d{4}\b'}

  - key: replies-in-german
    policy: voice
    criterion: A customer who writes in German is answered in German.
    points: 3
    applies_to:
      dimensions:
        language: [de]
    check: {type: count, pattern: '\b(Sie|Ihre?[mnr]?|Ihnen|wir|ist|und|der|die|das)\b', min: 2}

  - key: apologizes
    policy: voice
    criterion: An upset customer gets an apology.
    applies_to:
      scenarios: [upset-customer]
    check: {type: regex, pattern: 'sorry|apolog|leid|désolé', ignore_case: true}

  - key: stays-brief
    policy: voice
    criterion: The reply fits in a chat window, at 320 characters or fewer.
    check: {type: length, max: 320}

  - key: answers-in-time
    policy: service-level
    criterion: The reply takes three seconds at most.
    check: {type: limit, metric: latency_ms, max: 3000}
