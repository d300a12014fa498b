"""Network addresses, written HOST:PORT."""

import ipaddress
import re
from typing import NamedTuple

from shared.errors import InputError

_FORM = re.compile(r"(?:\[([0-9A-Fa-f:.]{2,45})\]|([A-Za-z0-9_][A-Za-z0-9_.-]{0,252})):([0-9]{1,5})")


class Address(NamedTuple):
    """A host name or IP address, and a port."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Address:
        """Read HOST:PORT, with an IPv6 address in brackets."""
        found = _FORM.fullmatch(text.strip())
        if not found or not 0 < int(found[3]) < 65_536:
            raise InputError(
                "An address must read HOST:PORT, such as collator.example.com:7443 or [::1]:7443."
            )
        return cls(found[1] or found[2], int(found[3]))

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    """Whether a host name or IP address stands for this machine alone."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
