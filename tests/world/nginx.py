"""A real nginx in the world, as one process."""

import subprocess
import tempfile
from pathlib import Path
from typing import Optional, Sequence

from .authority import Authority
from .world import World


def start_nginx(
    world: World, http: str, address: str, port: int = 443, launcher: Sequence[str] = (), stream: str = ""
) -> subprocess.Popen[bytes]:
    """`http` is the body of the http block. It must listen on that address and port. `stream` is that block's."""
    folder = Path(tempfile.mkdtemp(dir=world.root))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(
        f"""
        {"load_module /usr/lib/nginx/modules/ngx_stream_module.so;" if stream else ""}
        daemon off; master_process off; user root root; pid {folder}/pid; error_log stderr;
        events {{ worker_connections 20000; }}
        {f"stream {{ {stream} }}" if stream else ""}
        http {{
            {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)}
            ssl_protocols TLSv1.3;
            ssl_conf_command Ciphersuites TLS_AES_128_GCM_SHA256;
            keepalive_requests 100000000;
            {http}
        }}"""
    )
    return world.daemon([*launcher, "nginx", "-e", "stderr", "-c", folder / "nginx.conf"], address, port)


def certificate_lines(world: World, *names: str, authority: Optional[Authority] = None) -> str:
    return "ssl_certificate {}; ssl_certificate_key {};".format(*(authority or world.authority).issue(*names))
