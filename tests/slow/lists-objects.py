# Reads one number from each of many objects, in an order that has nothing to do with their places.
import array
import random
import sys


class Order:
    __slots__ = ("price", "note")

    def __init__(self, price):
        self.price = price
        self.note = None


orders = [Order(float(n)) for n in range(1_000_000)]
random.Random(1).shuffle(orders)
prices = array.array("d", (order.price for order in orders))
total = 0.0
for _ in range(10):
    if sys.argv[1:] == ["fixed"]:
        total += sum(prices)
    else:
        total += sum(order.price for order in orders)
print(total)
