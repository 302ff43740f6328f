"""Runs the HTTP service from the command line until it is told to stop."""

import ipaddress
import os
import socket
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loco_ray.config.sections import TOKEN_VARIABLE, ServeConfig
from loco_ray.errors import InputError
from loco_ray.progress import say
from loco_ray.runtime import private
from loco_ray.runtime.resources import require_local_fit
from loco_ray.runtime.session import is_local, ray_session


def serve_until_stopped(config: ServeConfig, host: str, port: int, log: Path) -> None:
    with suppress(KeyboardInterrupt), hosted(config, host, port, log) as url:
        say(f"Serving on {url} (OpenAPI at /openapi.json, Ray's log in {log}). Ctrl-C stops it.")
        while True:
            time.sleep(3600)


@contextmanager
def hosted(config: ServeConfig, host: str, port: int, log: Path | None = None) -> Iterator[str]:
    """Yields the address once the model answers."""
    token = os.environ.get(TOKEN_VARIABLE) or None
    if not token and not _is_loopback(host):
        raise InputError(f"{host} is not a loopback address, so requests need a bearer token. Set {TOKEN_VARIABLE}.")
    if is_local():
        _require_free(host, port)
        require_local_fit({"max_replicas": config.max_replicas}, config.cpus, config.gpu)
    from loco_ray.runtime.service import application, read_service_inputs

    predictor = read_service_inputs(config)
    with ray_session(log):
        from ray import serve

        from loco_ray.runtime.shared_serve import remove_application

        is_our_proxy = _start_proxy(host, port)
        name = f"loco-ray-{uuid.uuid4().hex[:12]}"
        try:
            serve.run(application(config, predictor, token), name=name, route_prefix="/")
            model = serve.get_deployment_handle("ModelReplica", name)
            for notice in model.load.remote().result():
                say(notice)
            reply = model.remote([]).result()
            if isinstance(reply, InputError):
                raise reply
            yield f"http://{f'[{host}]' if ':' in host else host}:{port}"
        finally:
            remove_application(name, with_its_proxy=is_our_proxy)


def _start_proxy(host: str, port: int) -> bool:
    """Whether it had to be started. A cluster's Serve instance keeps the address that it was first given."""
    from ray import serve

    if running := private.running_serve():
        options = running.http_config
        if (options.host, options.port) == (host, port) and running.get_serve_details()["proxies"]:
            return False
        # A job does not wait for its own application to end.
        if any(each.status != "DELETING" for each in serve.status().applications.values()):
            raise InputError(
                f"Ray Serve is in use on this cluster, and not on {host}:{port}. "
                "Wait for its applications to end, or deploy beside them with cluster/serve.yaml."
            )
        serve.shutdown()
    serve.start(proxy_location="HeadOnly", http_options={"host": host, "port": port})
    return True


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _require_free(host: str, port: int) -> None:
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}:{port}: {error}.") from None
