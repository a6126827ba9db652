# An everyday use of pandas. The join on line 10 and the sort on line 11 do most of the waiting.
import numpy
import pandas

random = numpy.random.default_rng(1)
customer = random.integers(0, 1_000_000, 3_000_000)
sales = pandas.DataFrame({"customer": customer, "amount": random.random(len(customer))})
regions = pandas.DataFrame({"customer": random.permutation(1_000_000)})
regions["region"] = regions["customer"] % 50
joined = sales.merge(regions, on="customer")
ordered = joined.sort_values("amount")
print(ordered.groupby("region")["amount"].sum().idxmax())
