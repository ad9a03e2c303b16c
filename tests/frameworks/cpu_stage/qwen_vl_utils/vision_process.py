"""Has the one function that EasyR1 imports, also for data without videos."""


def fetch_video(*args, **kwargs):
    raise NotImplementedError("The CPU stage reads no videos.")
