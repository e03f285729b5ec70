def __virtual__():
    return False, "this host has no switch"


def on():
    return True
