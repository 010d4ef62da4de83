"""Prints the seconds that one view of one capture takes. Usage: time_view.py CAPTURE VIEW."""

import sys
import time

import wavetap

started = time.perf_counter()
wavetap.read(sys.argv[1]).view(sys.argv[2])
print(time.perf_counter() - started)
