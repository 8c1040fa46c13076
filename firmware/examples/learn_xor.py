"""Learns XOR on the board. Install the library first: midge deploy --library"""

from array import array

from umidge.train import Dense, Network

xs = [array("f", (a, b)) for a in (0, 1) for b in (0, 1)]
ys = [array("f", (y,)) for y in (0, 1, 1, 0)]

net = Network(Dense(2, 3, "sigmoid"), Dense(3, 1, "sigmoid"), rate=0.5, seed=1)
for thousands in range(1, 11):
    net.fit(xs, ys, epochs=1000)
    print("epoch", 1000 * thousands, "loss", net.loss[0])

for x in xs:
    print(int(x[0]), "xor", int(x[1]), "=", net.predict(x)[0])
