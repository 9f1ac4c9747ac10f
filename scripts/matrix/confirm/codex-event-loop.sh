# Confirms codex: works.event-loop
# The network filter refuses `send` on a socket pair too, which is how a thread wakes asyncio.
. "$(dirname "$0")/codex.inc"
confined "" /usr/bin/python3 -c 'import socket; a, b = socket.socketpair(); a.send(b"x")' 2>&1 | grep PermissionError
