import unittest

from basket import total


class Basket(unittest.TestCase):
    def test_total(self):
        assert total([2.50, 3.25]) == 5.75
