import functools
from typing import Any, Dict, Mapping

from seaspray import dunders
from seaspray.calls import Call

KINDS = ("compound", "glob", "grain", "grain_pcre", "ipcidr", "list", "pcre", "pillar", "pillar_pcre")


def matchers(opts: Mapping[str, Any]) -> Dict[str, Any]:
    """Gives the matchers, which judge the ID, the grains and the pillar that are in `opts`."""

    def match(kind: str, tgt: Any, opts: Any = opts, minion_id: Any = None, **more: Any) -> Any:
        # The engine has the host's own grains and pillar, and need not be sent them.
        given = [opts.get(name) for name in ("grains", "pillar")]
        subject = [None if isinstance(one, dunders.Current) else one for one in given]
        return Call.current().ask(["match", kind, tgt, minion_id or opts["id"], *subject, more.get("delimiter")])

    return {f"{kind}_match.match": functools.partial(match, kind) for kind in KINDS}
