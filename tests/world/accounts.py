"""A login service that can vouch for tokens in each of the three ways. Its JWTs are made by PyJWT."""

import base64
import json
import time
import urllib.parse
from typing import Any

import jwt
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from .origin import Request
from .world import World

CLIENT_SECRET = "made-up client/secret"
VERIFIERS = {
    "jwt": "{jwt: {issuer: 'https://login.test', audience: reports}}",
    "whoami": "{whoami: {url: 'https://login.test/me', account: /user/login}}",
    "introspection": "{introspection: {url: 'https://login.test/introspect', client_id: outgate, "
    "client_secret: {env: CLIENT_SECRET}}}",
}


def encode(number: int, size: int = 0) -> str:
    return base64.urlsafe_b64encode(number.to_bytes(size or (number.bit_length() + 7) // 8, "big")).decode().rstrip("=")


class Login:
    def __init__(self, world: World) -> None:
        self.origin = world.origin("login.test", handler=self.handle)
        self.keys: dict[str, Any] = {}
        self.published: list[dict[str, str]] = []
        self.accounts: dict[str, dict[str, Any]] = {}
        self.add_key("first", "ES256")
        world.env["CLIENT_SECRET"] = CLIENT_SECRET

    def add_key(self, name: str, algorithm: str, publish: bool = True, bits: int = 2048) -> None:
        key: Any
        if algorithm == "ES256":
            key = ec.generate_private_key(ec.SECP256R1())
            point = key.public_key().public_numbers()
            public = {"kty": "EC", "crv": "P-256", "x": encode(point.x, 32), "y": encode(point.y, 32)}
        else:
            key = (
                ed25519.Ed25519PrivateKey.generate() if algorithm == "EdDSA" else rsa.generate_private_key(65537, bits)
            )
            signer: Any = jwt.PyJWS().get_algorithm_by_name(algorithm)
            public = json.loads(signer.to_jwk(key.public_key()))
        self.keys[name] = key, algorithm
        if publish:
            self.published.append({**public, "kid": name, "alg": algorithm})

    def token(self, account: str, key: str = "first", header: Any = None, **changes: Any) -> str:
        """A JWT, which the service also knows when it is asked. A claim that is None is left out."""
        claims = {
            "iss": "https://login.test",
            "aud": "reports",
            "sub": account,
            "exp": int(time.time()) + 3600,
            **changes,
        }
        claims = {name: value for name, value in claims.items() if value is not None}
        private, algorithm = self.keys[key]
        token = jwt.encode(claims, private, algorithm, {"kid": key, **(header or {})})
        self.accounts[token] = claims
        return token

    def handle(self, request: Request) -> None:
        form = urllib.parse.parse_qs(request.read_body().decode())
        scheme, _, value = (request.header("Authorization") or "").partition(" ")
        answer: Any = None
        if request.target == "/.well-known/openid-configuration":
            answer = {"issuer": "https://login.test", "jwks_uri": "https://login.test/keys"}
        elif request.target == "/keys":
            answer = {"keys": self.published}
        elif request.target == "/me" and value in self.accounts:
            answer = {"user": {"login": self.accounts[value]["sub"]}}
        elif scheme == "Basic" and urllib.parse.unquote(base64.b64decode(value).decode()) == f"outgate:{CLIENT_SECRET}":
            answer = {"active": form["token"][0] in self.accounts, **self.accounts.get(form["token"][0], {})}
        request.reply(json.dumps(answer).encode(), "200 OK" if answer else "401 Unauthorized")
