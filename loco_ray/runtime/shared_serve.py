"""A cluster has one Ray Serve instance, which keeps the proxy, or the lack of one, that it was started with.

So a job that leaves it running takes the HTTP port from every later `serve deploy`.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ray import serve

from loco_ray.runtime import private
from loco_ray.runtime.driver import in_turn
from loco_ray.runtime.session import is_own_ray


def run_without_a_proxy(application: Any, name: str) -> Any:
    """The application's handle, once it runs. A Serve that is up already stays as it is."""
    with _alone():
        serve.start(proxy_location="Disabled")
        (handle,) = serve.run_many([serve.RunTarget(application, name, None)], wait_for_applications_running=False)
    private.wait_for_application(name)
    return handle


def remove_application(name: str, with_its_proxy: bool = False) -> None:
    """The last application takes Serve with it, unless that has a proxy that someone else started."""
    if not private.running_serve():
        return
    serve.delete(name)
    if not is_own_ray():
        with _alone():
            if private.running_serve() and not _others(name) and (with_its_proxy or private.serve_has_no_proxy()):
                serve.shutdown()


def remove_own_application(name: str) -> None:
    """For a replica whose job was killed. It does not live to see the result."""
    if not _others(name) and private.serve_has_no_proxy():
        serve.shutdown()
    else:
        private.delete_application_without_waiting(name)


def _others(name: str) -> set[str]:
    return set(serve.status().applications) - {name}


def _alone() -> AbstractContextManager[None]:
    """Keeps one job from ending Serve while another is about to use it."""
    return nullcontext() if is_own_ray() else in_turn("serve")
