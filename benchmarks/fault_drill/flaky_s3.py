"""A proxy in front of an S3 server, which fails when told to and keeps every video that is put through it."""

import http.client
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

# For each fault: the requests that it hits, and how many in a row. botocore by itself gives up after five.
S3_FAULTS = {"S3 throttling": ("", "/", 4), "S3 errors": ("PUT", "/videos/", 6), "S3 cut": ("GET", "/uploads/", 1)}
_ERRORS = {"S3 throttling": (503, "SlowDown"), "S3 errors": (500, "InternalError")}


class FlakyS3(ThreadingHTTPServer):
    def __init__(self, upstream: str) -> None:
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream = urlsplit(upstream).netloc
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.armed: Counter[str] = Counter()
        self.videos_put: list[tuple[str, bytes]] = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def arm(self, kind: str) -> None:
        with self._lock:
            self.armed[kind] += S3_FAULTS[kind][2]

    def fault_for(self, method: str, path: str) -> str | None:
        with self._lock:
            for kind in +self.armed:
                if method.startswith(S3_FAULTS[kind][0]) and S3_FAULTS[kind][1] in path:
                    self.armed[kind] -= 1
                    return kind
        return None

    def handle_error(self, request: object, client_address: object) -> None:
        """Clients are killed in mid-request on purpose."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FlakyS3

    def _relay(self) -> None:
        length, path = int(self.headers.get("Content-Length", 0)), unquote(urlsplit(self.path).path)
        if len(body := self.rfile.read(length)) < length:
            raise ConnectionAbortedError
        fault = self.server.fault_for(self.command, path)
        if fault in _ERRORS:
            status, code = _ERRORS[fault]
            content = f"<Error><Code>{code}</Code><Message>{fault}</Message></Error>".encode()
            return self._answer(status, [("Content-Length", str(len(content)))], content)

        upstream = http.client.HTTPConnection(self.server.upstream)
        upstream.request(self.command, self.path, body, {k: v for k, v in self.headers.items() if k != "Expect"})
        answer = upstream.getresponse()
        content = answer.read()
        upstream.close()
        if self.command == "PUT" and "/videos/" in path:
            self.server.videos_put.append((path.partition("/videos/")[2], body))
        headers = [(k, v) for k, v in answer.getheaders() if k.lower() not in ("connection", "transfer-encoding")]
        if answer.getheader("Content-Length") is None:
            headers.append(("Content-Length", str(len(content))))
        if fault:
            content, self.close_connection = content[: len(content) // 2], True
        return self._answer(answer.status, headers, content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _relay

    def _answer(self, status: int, headers: list[tuple[str, str]], content: bytes) -> None:
        self.send_response_only(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)
