def choose(request):
    """Return one of request.paths.

    Each path has `nodes`, `ports` and `loads`. The ports are names, such as "leaf1-eth5". The loads say how busy each
    of those ports is: 0 is idle, and 1 is full.
    """
    return request.random.choice(request.paths)  # this is ECMP
