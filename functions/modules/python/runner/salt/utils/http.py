import base64
import json
import ssl
import urllib.error
import urllib.parse
import urllib.request
from typing import Any, Dict, List, Optional

from .stringutils import to_bytes


def query(
    url: str,
    method: str = "GET",
    params: Any = None,
    data: Any = None,
    header_dict: Optional[Dict[str, str]] = None,
    header_list: Optional[List[str]] = None,
    username: Optional[str] = None,
    password: Optional[str] = None,
    decode: bool = False,
    decode_type: str = "auto",
    status: bool = False,
    headers: bool = False,
    text: bool = False,
    verify_ssl: Optional[bool] = None,
    ca_bundle: Optional[str] = None,
    timeout: float = 3600,
    opts: Any = None,
    backend: Optional[str] = None,
) -> Dict[str, Any]:
    """Makes a request from this machine. `opts` and `backend` only choose how Salt would."""
    if decode and decode_type not in ("auto", "json", "plain"):
        raise NotImplementedError(f"Seaspray's http.query does not support the decode_type {decode_type}")
    if params:
        url += ("&" if "?" in url else "?") + urllib.parse.urlencode(params)
    body = urllib.parse.urlencode(data) if isinstance(data, dict) else data
    request = urllib.request.Request(url, None if body is None else to_bytes(body), method=method)
    listed = [line.split(":", 1) for line in header_list or []]
    for name, value in [*(header_dict or {}).items(), *listed]:
        request.add_unredirected_header(name.strip(), str(value).strip())
    if username and password:
        login = base64.b64encode(f"{username}:{password}".encode()).decode()
        request.add_unredirected_header("Authorization", "Basic " + login)
    trust = ssl.create_default_context(cafile=ca_bundle)
    if verify_ssl is False:
        trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
    try:
        with urllib.request.urlopen(request, timeout=timeout, context=trust) as response:
            content = response.read().decode(response.headers.get_content_charset("utf-8"))
    except urllib.error.HTTPError as error:
        reason = f"HTTP {error.code}: {error.reason}"
        return {"status": error.code, "error": reason, "body": error.read().decode(errors="replace")}
    except OSError as error:
        return {"error": str(getattr(error, "reason", error)), **({"status": 0} if status else {})}
    result: Dict[str, Any] = {"body": content}
    asked = {"status": (status, response.status), "headers": (headers, dict(response.headers)), "text": (text, content)}
    result.update({key: value for key, (is_asked, value) in asked.items() if is_asked})
    is_json = decode_type == "json" or (decode_type == "auto" and "json" in response.headers.get_content_type())
    if decode:
        result.update({"dict": json.loads(content)} if is_json else {"text": content})
    return result
