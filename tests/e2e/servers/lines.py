"""A TCP service for tests. It speaks first, then keeps each line in the file `lines` and answers with its length."""

import socketserver
import ssl
import sys


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        connection = self.request
        connection.sendall(sys.argv[1].encode() + b"\n")
        reader = connection.makefile("rb")
        while line := reader.readline():
            if line == b"starttls\n":
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.set_ciphers("aNULL:@SECLEVEL=0")
                connection.sendall(b"go\n")
                connection = context.wrap_socket(connection, server_side=True)
                reader = connection.makefile("rb")
                continue
            with open("lines", "ab") as kept:
                kept.write(line[-100:])
            connection.sendall(b"%d\n" % len(line))


open("lines", "w").close()
socketserver.ThreadingTCPServer(("", 7000), Handler).serve_forever()
