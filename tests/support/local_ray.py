"""Holds the variables that keep a Ray on loopback, and from contacting anything."""


def local_ray(home):
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")  # or it asks clouds' metadata services
    return {
        "HOME": str(home),
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",
        "GLOO_SOCKET_IFNAME": "lo",
    }
