import salt.loader

__opts__ = {"zones.default": "west"}


def ext_pillar(minion_id, pillar, **patterns):
    matches = salt.loader.matchers(dict(__opts__, id=minion_id, grains=__grains__))["compound_match.match"]
    pillar["moved"] = pillar.pop("to_move")
    found = [zone for pattern, zone in patterns.items() if matches(pattern)]
    return {"zones": [*found, __opts__["zones.default"], __salt__["pack.double"](5)]}
