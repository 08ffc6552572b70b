"""Prints each message sent to a Unix datagram socket. As systemd does, it drops the descriptor of a barrier."""
import socket
import sys

receiver = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
receiver.bind(sys.argv[1])
while True:
    print(receiver.recv(4096).decode(), flush=True)
