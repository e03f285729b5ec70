import json


def run():
    return json.dumps([context["key"], pillar["app"][context["key"]], grains["rack"], __env__]) + "\n"
