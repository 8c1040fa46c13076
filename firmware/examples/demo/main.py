# What `make demo` runs: the probability of 1 for each row of xor.csv.
import xor

model = xor.load()
for a, b in (0, 0), (0, 1), (1, 0), (1, 1):
    model.input[0] = a
    model.input[1] = b
    print("%d xor %d -> %.3f" % (a, b, model.predict()[1]))
