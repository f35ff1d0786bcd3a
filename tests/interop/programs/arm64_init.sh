#!/bin/bash
# The first process of a guest that has no network card, and whose packages were unpacked but never installed.
export PATH=/usr/sbin:/usr/bin HOME=/root
mount -t proc proc /proc
mount -t devtmpfs dev /dev
echo 'root:x:0:0::/root:/bin/sh' >/etc/passwd
mkdir /outgate/build
uname -m
outgate doctor && OUTGATE_BINARY=/usr/bin/outgate PYTHONPATH=/outgate/tests python3 /outgate/demo/demo.py
echo "the demo's status is $?"
busybox poweroff -f
