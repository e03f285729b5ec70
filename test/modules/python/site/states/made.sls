#!py


def run():
    states = {"include": ["empty"]}
    for name in sorted(__pillar__["app"]):
        arguments = [{"source": "salt://files/page.py"}, {"template": "py"}, {"context": {"key": name}}]
        states[name] = {"file.managed": [{"name": pillar["folder"] + "/" + name}, *arguments]}
    states["about"] = {"test.nop": [{"where": [__sls__, __env__, __grains__["rack"], __salt__["pack.double"](3)]}]}
    return states
