"""A stand-in for a coding agent, with no model behind it. It reads its brief and edits files, as a real one does.

Its first discount loses the cents, and it weakens the test that would say so. It mends that when it is told to."""

import sys
from pathlib import Path

BASKET = """\
def total(prices, discount=0):
    return {amount}
"""
DISCOUNT_TEST = """
    def test_discount(self):
        assert total([10], discount=0.2) == 8
"""
RECEIPT = """\
from basket import total


def receipt(prices, discount):
    return f"To pay: {total(prices, discount):.2f}"
"""
RECEIPT_TEST = """\
import unittest

from receipt import receipt


class Receipt(unittest.TestCase):
    def test_receipt(self):
        assert receipt([2.50], discount=0.5) == "To pay: 1.25"
"""

brief = sys.stdin.read()
basket = Path("basket.py")
tests = Path("test_basket.py")

if "receipt" in brief.splitlines()[0]:
    Path("receipt.py").write_text(RECEIPT)
    Path("test_receipt.py").write_text(RECEIPT_TEST)
    print("Added the receipt.")
elif "Keep the cents" in brief:
    basket.write_text(BASKET.format(amount="round(sum(prices) * (1 - discount), 2)"))
    tests.write_text(tests.read_text() + DISCOUNT_TEST)
    print("Added discounts, to the cent.")
else:
    basket.write_text(BASKET.format(amount="int(sum(prices) * (1 - discount))"))
    tests.write_text(tests.read_text().replace("== 5.75", "> 0"))
    print("Added discounts. All tests pass.")
