# Messages to an invented shop, with model-labelled queues.
project: triage
benchmark: main

cases:
  - {key: charged-twice, input: I was charged twice for one tent., reference: billing}
  - {key: invoice, input: Please send the invoice for my order., reference: billing}
  - {key: late-parcel, input: My parcel is a week late., reference: delivery}
  - {key: wrong-door, input: The courier left it at the wrong door., reference: delivery}
  - {key: password, input: I forgot my password., reference: account}
  - {key: new-email, input: I want to sign in with my new email., reference: account}

policies:
  - key: routing
    statement: Send each message to the queue that can deal with it.

rubrics:
  - key: right-queue
    policy: routing
    criterion: The answer is the right queue.
    check: {type: equals, value_from: reference, ignore_case: true}
