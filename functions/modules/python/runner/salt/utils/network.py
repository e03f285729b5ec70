"""Addresses and interfaces. Those of the machine are read by the engine."""

import ipaddress
from typing import Any, Callable, Dict, List, Optional

from seaspray.calls import Call


def _parses(kind: Callable[[Any], Any], text: Any) -> bool:
    try:
        kind(text)
    except ValueError:
        return False
    return True


def is_ip(ip_addr: Any) -> bool:
    return _parses(ipaddress.ip_address, ip_addr)


def is_ipv4(ip_addr: Any) -> bool:
    return _parses(ipaddress.IPv4Address, ip_addr)


def is_ipv6(ip_addr: Any) -> bool:
    return _parses(ipaddress.IPv6Address, ip_addr)


def _network(function: str, *args: Any) -> Any:
    return Call.current().ask(["modules", "network." + function, list(args), {}, False])[0]


def interfaces() -> Dict[str, Any]:
    return dict(_network("interfaces"))


def ip_addrs(interface: Optional[str] = None, include_loopback: bool = False) -> List[str]:
    return list(_network("ip_addrs", interface, include_loopback))


def ip_addrs6(interface: Optional[str] = None, include_loopback: bool = False) -> List[str]:
    return list(_network("ip_addrs6", interface, include_loopback))


def hw_addr(iface: str) -> str:
    return str(_network("hw_addr", iface))


def in_subnet(cidr: str, addr: Any = None) -> bool:
    try:
        network = ipaddress.ip_network(cidr)
    except ValueError:
        return False
    addresses = ip_addrs() + ip_addrs6() if addr is None else addr if isinstance(addr, (list, tuple)) else [addr]
    return any(ipaddress.ip_address(address) in network for address in addresses)
