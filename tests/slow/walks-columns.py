# Adds up a table's columns, one at a time, though its rows lie together.
import sys

import numpy

table = numpy.ones((6000, 3001), order="F" if sys.argv[1:] == ["fixed"] else "C")
total = 0.0
for _ in range(8):
    for column in range(table.shape[1]):
        total += table[:, column].sum()
print(total)
