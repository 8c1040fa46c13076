# Made-up readings of an accelerometer in a hand, at 50 Hz and 4096 to a g, as CSV on standard output.
# The arguments are gestures, which are made in turn, with a rest before each; a number repeats the last.
#
#     micropython simulate.py circle 15 > replay.csv
import sys
from math import cos, pi, sin
from random import seed, uniform

RATE, G = 50, 4096

# Acceleration in g, as t goes from 0 to 1.
GESTURES = {
    "circle": lambda t: (sin(2 * pi * t), 0, cos(2 * pi * t)),
    "shake": lambda t: (1.5 * sin(8 * pi * t), 0, 0),
    "punch": lambda t: (0, 2 * sin(2 * pi * t), 0),
    "idle": lambda t: (0, 0, 0),
}


class Hand:
    def __init__(self):
        self.roll = self.pitch = 0.0

    def move(self, gesture, seconds):
        count, strength = int(seconds * RATE), uniform(0.7, 1.3)
        for step in range(count):
            t = step / count
            self.roll = 0.999 * self.roll + uniform(-0.01, 0.01)
            self.pitch = 0.999 * self.pitch + uniform(-0.01, 0.01)
            gravity = sin(self.roll) * cos(self.pitch), sin(self.pitch), cos(self.roll) * cos(self.pitch)
            push = strength * min(1, 2 * sin(pi * t))
            axes = zip(gravity, GESTURES[gesture](t))
            print(*(round(G * (down + push * own + uniform(-0.02, 0.02))) for down, own in axes), sep=",")


names = []
for word in sys.argv[1:]:
    names += names[-1:] * (int(word) - 1) if word.isdigit() else [word]
if not names or any(name not in GESTURES for name in names):
    sys.exit("name gestures among: " + ", ".join(sorted(GESTURES)))

seed(sum(map(ord, "".join(sys.argv[1:]))))
hand = Hand()
print("x,y,z")
for name in names:
    hand.move("idle", uniform(1.5, 2.5))
    hand.move(name, uniform(0.8, 1.2))
hand.move("idle", 2)
