"""A certificate authority for the world's origins."""

import datetime
import ipaddress
import secrets
from pathlib import Path
from typing import Optional

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


class Authority:
    def __init__(self, folder: Path, name: str = "world-ca", days: int = 30) -> None:
        self.folder = folder
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.subject = x509.Name.from_rfc4514_string(f"CN={name}")
        builder = self._start(self.subject, self.key, days).add_extension(x509.BasicConstraints(True, None), True)
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        self.certificate, self.key_file = self._write(name, builder.add_extension(usage, True), self.key)

    def issue(self, *hosts: str, days: int = 7) -> tuple[Path, Path]:
        """The files of a certificate and its key. Negative `days` give one that has expired."""
        key = ec.generate_private_key(ec.SECP256R1())
        builder = self._start(x509.Name.from_rfc4514_string("CN=origin"), key, days)
        builder = builder.add_extension(x509.SubjectAlternativeName(map(alternative_name, hosts)), False)
        builder = builder.add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), False
        )
        return self._write(None, builder, key)

    def _start(self, subject: x509.Name, key: ec.EllipticCurvePrivateKey, days: int) -> x509.CertificateBuilder:
        now = datetime.datetime.now(datetime.timezone.utc)
        builder = x509.CertificateBuilder(self.subject, subject, key.public_key(), x509.random_serial_number())
        builder = builder.not_valid_before(now - datetime.timedelta(days=30))
        builder = builder.not_valid_after(now + datetime.timedelta(days=days))
        return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)

    def _write(
        self, name: Optional[str], builder: x509.CertificateBuilder, key: ec.EllipticCurvePrivateKey
    ) -> tuple[Path, Path]:
        stem = name or f"origin-{secrets.token_hex(4)}"
        certificate, key_file = self.folder / f"{stem}.pem", self.folder / f"{stem}.key"
        pem = serialization.Encoding.PEM
        certificate.write_bytes(builder.sign(self.key, hashes.SHA256()).public_bytes(pem))
        key_file.write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        return certificate, key_file
