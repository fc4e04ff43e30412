"""A stand-in for your application: it reads a question on stdin and prints the answer."""

import sys

ANSWERS = {
    "return": "You can return anything within 30 days, and the postage is free.",
    "delivery": "Deliveries take 3 working days.",
    "password": "Choose Forgot password, and we will email you a reset link.",
}

question = sys.stdin.read().lower()
print(next((answer for word, answer in ANSWERS.items() if word in question), "I don't know."))
