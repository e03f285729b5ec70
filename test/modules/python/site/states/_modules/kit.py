import collections
import json
from os.path import join

import words

import salt.utils.data
import salt.utils.dictupdate
import salt.utils.yaml
from salt.exceptions import CommandExecutionError

__virtualname__ = "tools"
__func_alias__ = {"list_": "list"}


def __virtual__():
    return __virtualname__


def list_(*args, **kwargs):
    return [args, {key: value for key, value in kwargs.items() if not key.startswith("__")}]


def kinds():
    return [None, True, 2**70, 1.0, "é\n", (1, 2), collections.OrderedDict(b=1, a=2), {3: "x"}, join("a", "b")]


def dunders():
    return {
        "pillar": __pillar__["app"]["port"],
        "grain": [__grains__["kernel"], __grains__.get("rack"), __grains__.get("no such", 0), "ipv4" in __grains__],
        "opts": [__opts__["id"], __opts__["test"]],
        "salt": [__salt__["cmd.run"]("echo hi"), __salt__["pillar.get"]("app:port"), __salt__["pack.double"](4)],
        "has": ["cmd.run" in __salt__, "cmd.nope" in __salt__, "off.on" in __salt__, "tools.list" in __salt__],
        "utils": [__utils__["words.shout"]("a"), words.shout("b")],
    }


def count():
    __context__["count"] = __context__.get("count", 0) + 1
    return __context__["count"]


def extend(mapping):
    mapping["ports"].append(443)
    mapping["seen"] = True
    return mapping["ports"]


def helpers():
    merged = salt.utils.dictupdate.merge({"a": {"b": [1]}}, {"a": {"b": [2], "c": 3}}, merge_lists=True)
    return [
        merged,
        salt.utils.data.traverse_dict_and_list(merged, "a:b:1"),
        salt.utils.data.compare_dicts({"a": 1, "b": 2}, {"b": 3}),
        [salt.utils.data.is_true(value) for value in ("True", "yes", "1", 0, "0.5", [1])],
        salt.utils.yaml.safe_load("a: [1, yes, 010]"),
        salt.utils.yaml.safe_dump({"b": [1], "a": {"c": None}}, default_flow_style=False),
        json.dumps(__pillar__["app"], sort_keys=True),
    ]


def caught():
    try:
        return __salt__["cmd.run"]("true", cwd="/no/such/folder")
    except CommandExecutionError:
        return "caught"
