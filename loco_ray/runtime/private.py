"""Every use of what Ray does not promise to keep. Look here first when a new Ray breaks something."""

import atexit
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


def forbid_automatic_start() -> None:
    """Otherwise any call of Ray's, with none running, starts one with all its defaults."""
    from ray._private import auto_init_hook

    auto_init_hook.enable_auto_connect = False


def forget_earlier_settings() -> None:
    """For a process that imported or started Ray before its environment was set."""
    from ray._private import ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    AuthenticationTokenLoader.instance().reset_cache()  # An earlier Ray's token went with its HOME.
    ray_constants.ENABLE_RAY_CLUSTER = False


@contextmanager
def sigterm_left_alone() -> Iterator[None]:
    """For `ray.init`, which would set a handler that exits at once, and one in C++ that prints a stack."""
    from ray._private import utils

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    set_handler, utils.set_sigterm_handler = utils.set_sigterm_handler, lambda _: None
    try:
        yield
    finally:
        utils.set_sigterm_handler = set_handler
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)


@contextmanager
def no_dashboard_process() -> Iterator[None]:
    """For `ray.init`, which starts one and waits for it even with the dashboard off, only to gather usage figures."""
    from ray._private.node import Node

    start, Node.start_api_server = Node.start_api_server, lambda *_, **__: None
    try:
        yield
    finally:
        Node.start_api_server = start


def end_own_processes_with(kill: Callable[[list[int]], None]) -> None:
    """`ray.shutdown` then hands over their ids. By itself, it gives the raylet a second to end all its workers."""
    from ray._private import worker

    node = worker._global_node
    processes = [started.process for kind in node.all_processes.values() for started in kind]

    def kill_all_processes(**_: object) -> None:
        kill([process.pid for process in processes if process.poll() is None])
        for process in processes:
            process.wait()

    node.kill_all_processes = kill_all_processes


def die_with_the_raylet() -> None:
    """For a worker. One that finds its raylet gone may hang as it shuts down."""
    from ray._private import utils

    if utils.detect_fate_sharing_support_linux():
        utils.set_kill_on_parent_death_linux()


def running_serve() -> Any:
    """The client of the cluster's Serve instance, if it has one."""
    from ray.serve.context import _check_cached_client_alive, _get_global_client

    _check_cached_client_alive()  # It forgets an instance that another job has shut down.
    return _get_global_client(raise_if_no_controller_running=False)


def serve_has_no_proxy() -> bool:
    """Whether Serve was started without one, as a job starts it."""
    return running_serve().get_serve_details()["proxy_location"] == "Disabled"


def wait_for_application(name: str) -> None:
    running_serve()._wait_for_application_running(name)


def delete_application_without_waiting(name: str) -> None:
    from ray import serve

    serve.delete(name, _blocking=False)


def keep_replica_on_its_nodes_address() -> None:
    """For a replica's constructor. Serve would next open a port of its own on every interface."""
    import ray
    from ray._common.network_utils import build_address
    from ray._common.tls_utils import add_port_to_grpc_server
    from ray.serve._private import replica

    address = build_address(ray.util.get_node_ip_address(), 0)
    replica.add_port_to_grpc_server = lambda server, _: add_port_to_grpc_server(server, address)


def controller_that_exits() -> Any:
    """A callback for Ray Train. Its controller may otherwise hang for good in C++ destructors, after all its work."""
    from ray.train.v2._internal.execution.callback import ControllerCallback

    class SkipsDestructors(ControllerCallback):
        def after_controller_start(self, train_run_context: Any) -> None:
            atexit.register(os._exit, 0)

    return SkipsDestructors()


def plain_trainer(is_own_ray: bool) -> Any:
    """Ray Train without its torch backend, which imports torch in two more processes, and without idle helpers.

    Each helper is a process. No dataset goes through Train, and a Ray that ends with the job needs no cleaning up.
    """
    from ray.train.v2.api import data_parallel_trainer as plain

    idle = (plain.DatasetsCallback, *([plain.PlacementGroupCleanerCallback] if is_own_ray else []))

    class PlainTrainer(plain.DataParallelTrainer):
        def _create_default_callbacks(self) -> list[Any]:
            return [each for each in super()._create_default_callbacks() if not isinstance(each, idle)]

    return PlainTrainer
