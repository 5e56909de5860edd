"""slow-link.py MILLISECONDS COMMAND...

Runs a command in a network of its own, from which every packet to and from this one is held for half that time.
It needs no netem, and unlike a TCP relay it also delays the handshake and the acknowledgements.
"""
import collections
import ctypes
import fcntl
import os
import select
import struct
import subprocess
import sys
import time

TUNSETIFF, PLAIN_TUN, CLONE_NEWNET = 0x400454CA, 0x1001, 0x40000000
NEAR, FAR = "198.19.0.1", "198.19.0.2"


def tunnel(own, peer):
    device = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(device, TUNSETIFF, struct.pack("16sH", b"slow", PLAIN_TUN))
    subprocess.run(f"ip addr add {own} peer {peer} dev slow && ip link set slow up", shell=True, check=True)
    return device


delay, command = float(sys.argv[1]) / 2000, sys.argv[2:]
near = tunnel(NEAR, FAR)
if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
    sys.exit("slow-link.py: cannot make a network namespace")
far = tunnel(FAR, NEAR)
subprocess.run(["ip", "route", "add", "default", "via", NEAR], check=True)

child = subprocess.Popen(command)
ended = os.pidfd_open(child.pid)
held = collections.deque()
while child.poll() is None or held:
    wait = max(0, held[0][0] - time.monotonic()) if held else None
    for device in select.select([near, far] + [ended] * (child.returncode is None), [], [], wait)[0]:
        if device != ended:
            held.append((time.monotonic() + delay, far if device == near else near, os.read(device, 65536)))
    while held and held[0][0] <= time.monotonic():
        os.write(*held.popleft()[1:])
sys.exit(child.returncode)
