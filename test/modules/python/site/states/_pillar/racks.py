def ext_pillar(minion_id, pillar, *names):
    return {"racks": [minion_id, pillar["app"]["port"], *names]}
