import os


def mod_init(low):
    __context__["note.inits"] = __context__.get("note.inits", 0) + 1
    return True


def kept(name, text="hello", **kwargs):
    ret = {"name": name, "result": True, "changes": {}, "comment": ["It is", f"there: {sorted(kwargs)}"]}
    if os.path.exists(name):
        return ret
    ret["changes"] = {"text": text, "env": __env__, "id": __low__["__id__"], "inits": __context__["note.inits"]}
    if __opts__["test"]:
        return dict(ret, result=None)
    with open(name, "w") as file:
        file.write(text)
    return ret


def through(name, **kwargs):
    ret = __states__["file.managed"](name, contents=__salt__["tools.count"]() * "x", **kwargs)
    return dict(ret, changes=dict.fromkeys(ret["changes"], True), comment="")


def plain(name):
    return {"name": name, "result": 1, "changes": {}, "comment": "plain"}


def mod_watch(name, sfun=None, **kwargs):
    return {"name": name, "result": True, "changes": {"watched": sfun}, "comment": "fired"}
