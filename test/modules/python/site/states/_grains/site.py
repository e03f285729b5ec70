import salt.modules.cmdmod
import salt.utils.path

__salt__ = {"cmd.run": salt.modules.cmdmod._run_quiet}


def rack():
    return {"rack": __salt__["cmd.run"]("echo 'r 12'"), "has_sh": bool(salt.utils.path.which("sh"))}


def second(grains):
    return {"family": grains["kernel"] + "/" + grains["rack"], "sizes": (1, 2.0)}


def helper(needs_this):
    return {"never": needs_this}
