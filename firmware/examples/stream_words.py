# Listens to an I2S microphone, and prints the label whenever it changes.
# The microphone is wired and set up as it was for `midge record`.
#
#     mpremote cp firmware/examples/sample_i2s.py :
#     midge deploy words.npz --main firmware/examples/stream_words.py
import sample_i2s as sensor
import words

stream = words.stream(format=sensor.FORMAT, block=sensor.BLOCK, smooth=2, threshold=0.8)
heard = None
while True:
    stream.push(sensor.sample())
    while stream.update():
        if stream.label and stream.label != heard:
            print(stream.label)
        heard = stream.label
