#!py


def run():
    return {"computed": [__grains__["id"], __grains__["rack"], __salt__["pack.double"](1), __sls__]}
