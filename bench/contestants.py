"""Five proxies that are set up for the same job, and the origin behind them.

Each terminates TLS 1.3 with the same cipher and key exchange, applies a rule, puts the real key into a header, writes
a log, and talks TLS 1.3 to the origin over connections that it verifies and keeps. The proxy has one core; the load
and the origin share another.
"""

import os
import socket
import ssl
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Sequence

from world import World
from world.nginx import certificate_lines, start_nginx
from world.sandbox import workers_of
from world.wire import Wire

KEY = "made-up-key-for-the-benchmark"
CIPHER = "TLS_AES_128_GCM_SHA256"
BULK_MIB = 16
PLAIN_PORT = 81  # The origin's, for tunnels. With no TLS at either end, the proxy is what is measured.
ITEM, BULK, UPLOAD = "https://{}/v1/item", "https://{}/v1/bulk", "https://{}/v1/upload"
TUNNELLED = f"http://{{}}:{PLAIN_PORT}/bulk"
CORES = sorted(os.sched_getaffinity(0))
ON_PROXY_CORE = ["taskset", "-c", str(CORES[0])]
ON_LOAD_CORE = ["taskset", "-c", str(CORES[-1])]
POLICY = (
    "credentials: {api: {hosts: api.test, env: API_KEY}}\nlimits: {connections: 10000}\nallow:\n"
    f"- GET api.test/v1/**\n- POST api.test/v1/upload\n- {{host: 'api.test:{PLAIN_PORT}', tunnel: tcp}}\n"
)


def use_default_groups(world: World) -> None:
    """A machine's own OpenSSL settings may put a slow curve first, whose cost would hide everything else."""
    world.env["OPENSSL_CONF"] = os.devnull


@dataclass
class Contestant:
    name: str
    pid: int
    host: str
    shell: Callable[[str], str]  # Runs a command where this proxy's clients are.
    connect: Callable[[], Wire]
    token: str = "placeholder"
    helpers: Sequence[int] = ()  # Its other processes.

    def cpu_seconds(self) -> float:
        threads = (path for pid in (self.pid, *self.helpers) for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
        return sum(int(path.read_text().split()[0]) for path in threads) / 1e9

    def memory_kib(self) -> int:
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in (self.pid, *self.helpers))
        return pages * os.sysconf("SC_PAGESIZE") // 1024

    def load(self, program: str, url: str = ITEM) -> str:
        header = f"-H 'Authorization: Bearer {self.token}'"
        return self.shell(f"{' '.join(ON_LOAD_CORE)} {program} {header} {url.format(self.host)}")


class Arena:
    def __init__(self, world: World, other_token: str = KEY) -> None:
        self.world = world
        use_default_groups(world)
        self.origin = world.host("api.test")
        self.bumped = world.host("squid.test")  # The same origin, at an address that Squid intercepts.
        world.write("bulk", "").write_bytes(os.urandom(BULK_MIB << 20))
        start_nginx(
            world,
            f"""
            access_log off;
            server {{
                listen {self.origin}:{PLAIN_PORT};
                location = /bulk {{ alias {world.home}/bulk; }}
                location / {{ return 200; }}
            }}
            server {{
                listen {self.origin}:443 ssl; listen {self.bumped}:443 ssl;
                {certificate_lines(world, "api.test", "squid.test")}
                if ($http_authorization !~ "^Bearer ({KEY}|{other_token})$") {{ return 401; }}
                location = /v1/bulk {{ alias {world.home}/bulk; }}
                # Only a proxied request has its whole body read before the reply.
                location = /v1/upload {{
                    client_max_body_size 0; client_body_buffer_size {2 * BULK_MIB}m;
                    proxy_pass http://{self.origin}:{PLAIN_PORT};
                    proxy_pass_request_body off; proxy_set_header Content-Length "";
                }}
                location / {{ return 200 "{"x" * 1024}"; }}
            }}""",
            self.origin,
            launcher=ON_LOAD_CORE,
        )

    def outside(self, name: str, pid: int, host: str, address: str) -> Contestant:
        context = ssl.create_default_context(cafile=self.world.authority.certificate)

        def connect() -> Wire:
            connection = socket.create_connection((address, 443), 30)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return Wire(connection).start_tls(context, host)

        return Contestant(name, pid, host, lambda command: self.world.execute(["sh", "-c", command]).stdout, connect)

    def both_in_one(self, host: str) -> Path:
        return self.world.write(f"{host}.pem", "".join(path.read_text() for path in self.world.authority.issue(host)))

    def outgate(
        self, name: str = "Outgate", policy: str = POLICY, secret: str = KEY, flags: Sequence[str] = ()
    ) -> Contestant:
        self.world.env["API_KEY"], self.world.launcher = secret, ON_PROXY_CORE
        sandbox = self.world.sandbox(policy, *flags)
        context, address = sandbox.context(), sandbox.lookup("api.test").addresses[0]

        def connect() -> Wire:
            return sandbox.dial(address, 443).start_tls(context, "api.test")

        pid, token = sandbox.process.pid, sandbox.env["API_KEY"]
        return Contestant(name, pid, "api.test", sandbox.shell, connect, token, helpers=workers_of(pid))

    def nginx(self) -> Contestant:
        address = self.world.host("nginx.test")
        process = start_nginx(
            self.world,
            f"""
            access_log {self.world.logs}/nginx.log combined buffer=64k flush=1s; keepalive_timeout 900s;
            upstream origin {{ server {self.origin}:443; keepalive 256; keepalive_requests 100000000; }}
            server {{
                listen {address}:443 ssl http2; {certificate_lines(self.world, "nginx.test")}
                location / {{ return 403; }}
                location /v1/ {{
                    limit_except GET POST {{ deny all; }}
                    proxy_request_buffering off; client_max_body_size 0; client_body_buffer_size 64k;
                    proxy_pass https://origin;
                    proxy_http_version 1.1;
                    proxy_buffers 8 64k; proxy_buffer_size 16k; proxy_max_temp_file_size 0;
                    proxy_set_header Connection "";
                    proxy_set_header Host api.test;
                    proxy_set_header Authorization "Bearer {KEY}";
                    proxy_ssl_protocols TLSv1.3;
                    proxy_ssl_name api.test;
                    proxy_ssl_server_name on;
                    proxy_ssl_verify on;
                    proxy_ssl_trusted_certificate {self.world.authority.certificate};
                }}
            }}""",
            address,
            launcher=ON_PROXY_CORE,
            stream=f"""
            proxy_buffer_size 64k;
            server {{ listen {address}:{PLAIN_PORT}; proxy_pass {self.origin}:{PLAIN_PORT}; }}""",
        )
        return self.outside("nginx", process.pid, "nginx.test", address)

    def haproxy(self) -> Contestant:
        address, roots = self.world.host("haproxy.test"), self.world.authority.certificate
        settings = f"""
            global
                nbthread 1
                maxconn 8500
                no strict-limits
                ssl-default-bind-ciphersuites {CIPHER}
                log stdout format raw daemon
            defaults
                mode http
                log global
                option httplog
                timeout connect 10s
                timeout client 900s
                timeout server 300s
            listen proxy
                bind {address}:443 ssl crt {self.both_in_one("haproxy.test")} alpn h2,http/1.1
                http-request deny unless {{ method GET POST }} {{ path_beg /v1/ }}
                http-request set-header Authorization "Bearer {KEY}"
                http-reuse always
                server origin {self.origin}:443 ssl verify required verifyhost api.test ca-file {roots}
            listen tunnel
                mode tcp
                option tcplog
                option splice-auto
                bind {address}:{PLAIN_PORT}
                server origin {self.origin}:{PLAIN_PORT}\n"""
        path = self.world.write("haproxy.cfg", textwrap.dedent(settings))
        process = self.world.daemon([*ON_PROXY_CORE, "haproxy", "-db", "-f", path], address, 443)
        return self.outside("HAProxy", process.pid, "haproxy.test", address)

    def squid(self) -> Contestant:
        """Its interception turns connection tracking on for all that run in this world."""
        address, pem = self.world.host("bump.test"), self.both_in_one("squid.test")
        rule = f"ip daddr {self.bumped} ip saddr != {address} tcp dport 443 dnat to {address}:3129"
        self.world.execute(["nft", f"table ip bump {{ chain out {{ type nat hook output priority 0; {rule}; }}; }}"])
        settings = f"""
            http_port {address}:3128
            https_port {address}:3129 intercept ssl-bump generate-host-certificates=off tls-cert={pem}
            ssl_bump bump all
            tls_outgoing_options cafile={self.world.authority.certificate}
            tcp_outgoing_address {address}
            hosts_file {self.world.write("hosts", f"{self.bumped} squid.test")}
            acl reading method GET
            acl api urlpath_regex ^/v1/
            http_access allow CONNECT
            http_access allow reading api
            http_access deny all
            request_header_access Authorization deny all
            request_header_add Authorization "Bearer {KEY}" all
            access_log stdio:{self.world.logs}/squid.log
            cache_log /dev/stderr
            cache deny all
            read_ahead_gap 256 KB
            pid_filename none
            netdb_filename none
            pinger_enable off
            visible_hostname bump.test"""
        as_user = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]  # It will not run as root.
        path = self.world.write("squid.conf", settings)
        process = self.world.daemon([*ON_PROXY_CORE, *as_user, "squid", "-N", "-f", path], address, 3128)
        return self.outside("Squid", process.pid, "squid.test", self.bumped)

    def mitmproxy(self) -> Contestant:
        address = self.world.host("mitm.test")
        words = [
            *("mitmdump", "--mode", "reverse:https://api.test", "--listen-host", address, "--listen-port", "443"),
            *("--certs", str(self.both_in_one("mitm.test")), "--set", "stream_large_bodies=64k"),
            *("--set", f"ssl_verify_upstream_trusted_ca={self.world.authority.certificate}"),
            *("--set", "block_list=:!(~m GET & ~u /v1/):403", "--set", "block_global=false"),
            *("--modify-headers", f":~q:Authorization:Bearer {KEY}"),
        ]
        process = self.world.daemon([*ON_PROXY_CORE, *words], address, 443)
        return self.outside("mitmproxy", process.pid, "mitm.test", address)
