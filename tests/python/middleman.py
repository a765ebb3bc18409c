"""A command for via= that watches or harms the bytes: middleman.py COUNTS HARM AFTER COMMAND...

It adds a line to COUNTS with the number of bytes that went to the device. After AFTER bytes have come back, it does
the HARM: `cut` the link, `stall`, `flip` a byte, or `none`.
"""

import os
import subprocess
import sys
import threading
import time

counts, harm, after, *command = sys.argv[1:]
relay = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)


def forward():
    sent = 0
    while chunk := os.read(0, 1 << 16):
        sent += len(chunk)
        relay.stdin.write(chunk)
    with open(counts, "a") as file:
        print(sent, file=file)
    relay.stdin.close()


threading.Thread(target=forward, daemon=True).start()
left = int(after)
while chunk := bytearray(relay.stdout.read(1 << 16)):
    if 0 <= left < len(chunk):
        if harm == "cut":
            print("Connection reset by peer", file=sys.stderr, flush=True)
            os._exit(255)
        if harm == "stall":
            time.sleep(600)
        if harm == "flip":
            chunk[left] ^= 0x81
    left -= len(chunk)
    sys.stdout.buffer.write(chunk)
    sys.stdout.buffer.flush()
relay.wait()
